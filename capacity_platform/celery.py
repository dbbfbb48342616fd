"""The Celery application and its timetable."""

import os
import warnings
from importlib import import_module
from typing import Any

from celery import Celery
from celery.beat import Scheduler
from celery.schedules import crontab
from django.apps import apps
from django.utils.module_loading import module_has_submodule

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
# It advises an option that `capacity` does not have, about pickled messages that are never accepted.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")

SCHEDULE: dict[str, dict[str, Any]] = {
    "keep-time": {
        "task": "apps.admission.tasks.keep_time",
        "schedule": 2.0,
        "options": {"expires": 2, "queue": "turns"},
    },
    "prune-audit": {
        "task": "apps.audit.tasks.prune",
        "schedule": crontab(hour=3, minute=17),
        "options": {"queue": "slow"},
    },
    "prune-admissions": {
        "task": "apps.admission.tasks.prune",
        "schedule": crontab(hour=3, minute=47),
        "options": {"queue": "slow"},
    },
}


def timetable() -> dict[str, dict[str, Any]]:
    """With the entries of every app that has a `SCHEDULE` in its tasks.py."""
    entries = dict(SCHEDULE)
    for config in apps.get_app_configs():
        if module_has_submodule(config.module, "tasks"):
            declared = getattr(import_module(f"{config.name}.tasks"), "SCHEDULE", {})
            entries |= {f"{config.label}.{name}": entry for name, entry in declared.items()}
    return entries


class Timetable(Scheduler):
    """Keeps no file for a crash to corrupt."""

    def setup_schedule(self) -> None:
        self.update_from_dict(timetable())

    def adjust(self, n: float, drift: float = 0) -> float:
        return n  # Celery would wake 10 ms early and spin: 1% of a core, at one task a second


app = Celery("capacity")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.autodiscover_tasks()
