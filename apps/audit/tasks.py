"""Retention of the audit trail and the outbox. No balance is computed from either."""

from celery import shared_task
from django.conf import settings
from django.db import connection, transaction

from apps.audit.models import AuditRecord, Event

BATCH_ROWS = 10_000


@shared_task
def prune() -> int:
    """Deletes what is older than the retention period, and says how many rows that was."""
    deleted = 0
    for model in (AuditRecord, Event):
        while batch := _delete_oldest(model._meta.db_table):
            deleted += batch
    return deleted


def _delete_oldest(table: str) -> int:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL capacity.retention = 'on'")
        cursor.execute(
            f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} ORDER BY id LIMIT %s)"
            " AND at < now() - make_interval(months => %s)",
            [BATCH_ROWS, max(1, settings.AUDIT_RETENTION_MONTHS)],
        )
        return int(cursor.rowcount)
