from celery import shared_task
from celery.schedules import crontab

from apps.insights.rollups import keeper

_ROLL_UP_EVERY_SECONDS = 5

SCHEDULE = {
    "roll-up": {
        "task": "apps.insights.tasks.roll_up",
        "schedule": _ROLL_UP_EVERY_SECONDS,
        "options": {"expires": _ROLL_UP_EVERY_SECONDS},
    },
    "prune": {"task": "apps.insights.tasks.prune", "schedule": crontab(hour=4, minute=7)},
}


@shared_task
def roll_up() -> None:
    keeper.catch_up(_ROLL_UP_EVERY_SECONDS)


@shared_task(queue="slow")
def prune() -> None:
    keeper.forget_old_minutes()
