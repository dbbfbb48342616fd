from celery import shared_task
from celery.schedules import crontab

from apps.admission import top_ups
from apps.admission.ledger import retention
from apps.admission.storage import garbage_collection
from apps.admission.turn import process

_KEEP_TIME_SECONDS = 3

SCHEDULE = {
    "expire-detail": {
        "task": "apps.admission.tasks.expire_detail",
        "schedule": crontab(minute=23),
        "options": {"queue": "slow"},
    },
}


@shared_task
def keep_time() -> None:
    """Take the turns that no request triggers, until well after beat next sends this; and lapse top-ups."""
    garbage_collection.keep_pauses_short()
    process.tell(lambda runner: runner.keep_time(_KEEP_TIME_SECONDS))
    top_ups.note_expired()


@shared_task
def expire_detail() -> int:
    return retention.expire_detail()


@shared_task
def prune() -> int:
    return retention.prune()
