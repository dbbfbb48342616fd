"""A task that frees its worker when the resource is full: `celery -A celery_task worker`."""

import os
import time
from typing import Any

from celery import Celery

from capacity_client import Client, Deferred, Unreachable

app = Celery("permits", broker=os.environ["BROKER_URL"])
capacity = Client(os.environ["CAPACITY_URL"], os.environ["CAPACITY_KEY"])  # It survives the pool's fork.


@app.task(bind=True, max_retries=100, autoretry_for=(Unreachable,), retry_backoff=True)
def check_permit(task: Any, permit: str) -> None:
    try:
        with capacity.admit(resource="permit-api", execution_id=permit, max_wait_ms=100):
            time.sleep(0.2)  # The call to the permit service goes here.
    except Deferred as refusal:
        raise task.retry(countdown=(refusal.retry_after_ms or 0) / 1000) from refusal
