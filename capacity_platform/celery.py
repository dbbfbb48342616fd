"""The Celery application: its queues and its timetable."""

import os
import warnings
from typing import Any

from celery import Celery
from celery.beat import Scheduler
from celery.schedules import crontab

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
# It advises an option that `capacity` does not have, about pickled messages that are never accepted.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")

TURNS_QUEUE = "turns"
DEFAULT_QUEUE = "default"

SCHEDULE: dict[str, dict[str, Any]] = {
    "keep-time": {"task": "apps.admission.tasks.keep_time", "schedule": 1.0, "options": {"expires": 2}},
    "prune-audit": {"task": "apps.audit.tasks.prune", "schedule": crontab(hour=3, minute=17)},
    "prune-admissions": {"task": "apps.admission.tasks.prune", "schedule": crontab(hour=3, minute=47)},
}


class Timetable(Scheduler):
    """Keeps no file for a crash to corrupt."""

    def adjust(self, n: float, drift: float = 0) -> float:
        return n  # Celery would wake 10 ms early and spin: 1% of a core, at one task a second


app = Celery("capacity")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    beat_schedule=SCHEDULE,
    task_default_queue=DEFAULT_QUEUE,
    task_routes={"apps.admission.tasks.keep_time": {"queue": TURNS_QUEUE}},
)
app.autodiscover_tasks()
