import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier


def eventually(condition, seconds=30):
    """Gives the first true value of `condition()`. A refused or cut connection counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            value = condition()
        except ConnectionError as error:
            value, last = None, error
        else:
            last = value
        if value:
            return value
        assert time.monotonic() < deadline, f"still {last!r} after {seconds} s"
        time.sleep(0.03)


def all_at_once(count, action):
    """`[action(0), action(1), ...]`, each in a thread of its own and released together."""
    barrier = Barrier(count)

    def run(number):
        barrier.wait()
        return action(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))
