# mypy: ignore-errors
"""Runs in DBOS's own environment. For each polling interval that it reads, it prints a handover's seconds.

The clock stops when the last job's code returns, so DBOS is not charged for the commit that follows.
"""

import sys
import threading
import time

from dbos import DBOS

url, slots, count, job_s = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4])
free, ended = threading.BoundedSemaphore(slots), threading.Semaphore(0)
DBOS(config={"name": "handover", "system_database_url": url, "log_level": "ERROR"})


@DBOS.workflow()
def job() -> None:
    try:
        if not free.acquire(blocking=False):
            raise RuntimeError(f"Over {slots} jobs ran at once.")
        time.sleep(job_s)
        free.release()
    finally:
        ended.release()


DBOS.launch()
for number, poll_s in enumerate(map(float, sys.stdin)):
    queue = DBOS.register_queue(f"narrow-{number}", global_concurrency=slots, polling_interval_sec=poll_s)
    queue.enqueue(job).get_result(polling_interval_sec=0.02)  # until its poller has started
    ended.acquire()
    started = time.perf_counter()
    handles = [queue.enqueue(job) for _ in range(count)]
    for _ in handles:
        ended.acquire()
    took_s = time.perf_counter() - started
    for handle in handles:
        handle.get_result(polling_interval_sec=0.02)
    queue.set_polling_interval_sec(3600)  # or it would take CPU from what is measured next
    print(took_s, flush=True)
DBOS.destroy()
