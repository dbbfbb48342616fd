from celery import shared_task
from celery.schedules import crontab

from apps.admission.ledger import sums
from apps.admission.storage import tidying
from apps.admission.turn import process
from apps.insights.forecasts import advice
from apps.insights.rollups import keeper, users
from apps.insights.what_if import asking

_ROLL_UP_EVERY_SECONDS = 5

SCHEDULE = {
    "roll-up": {
        "task": "apps.insights.tasks.roll_up",
        "schedule": _ROLL_UP_EVERY_SECONDS,
    },
    "watch": {"task": "apps.insights.tasks.watch", "schedule": 60},
    "look-ahead": {
        "task": "apps.insights.tasks.look_ahead",
        "schedule": crontab(minute="2,32"),
    },
    "prune": {"task": "apps.insights.tasks.prune", "schedule": crontab(hour=4, minute=7)},
}


@shared_task
def roll_up() -> None:
    keeper.catch_up(_ROLL_UP_EVERY_SECONDS)
    keeper.ripen()
    tidying.tidy()


@shared_task
def watch() -> None:
    asking.revive()
    if keeper.catch_up(_ROLL_UP_EVERY_SECONDS):
        now = sums.database_now()
        advice.watch_trends(now)
        advice.look_again(now)


@shared_task(queue="slow")
def look_ahead() -> None:
    if keeper.catch_up(keeper.LONGEST_READ_SECONDS):
        advice.look_ahead(sums.database_now())
        process.stop()  # its copy of the open work is not needed for half an hour


@shared_task(queue="slow")
def run_what_if(what_if_id: str) -> None:
    asking.run(what_if_id)


@shared_task(queue="slow")
def prune() -> None:
    keeper.forget_old_minutes()
    keeper.forget_old_mentions()
    users.forget_old()
    asking.forget_old()
