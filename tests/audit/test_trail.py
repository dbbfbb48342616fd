import csv
from datetime import timedelta

import pytest
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from apps.audit import spreadsheets, tasks, trail
from apps.audit.models import AuditRecord, Event
from apps.tenancy.actor import operator
from tests.factories import EventFactory
from tests.support.governance import refused

pytestmark = pytest.mark.django_db


def record(reason="", days_ago=0, **columns):
    at = timezone.now() - timedelta(days=days_ago)
    trail.record(operator(), "update", "resource", "api", reason=reason, at=at, **columns)


@pytest.mark.parametrize(
    ("statement", "days_ago"),
    [
        ("UPDATE audit_auditrecord SET reason = 'x'", 500),
        ("DELETE FROM audit_auditrecord", 500),
        ("TRUNCATE audit_auditrecord", 500),
        ("SET LOCAL capacity.retention = 'on'; DELETE FROM audit_auditrecord", 1),
    ],
)
def test_the_database_refuses_to_rewrite_the_trail(statement, days_ago):
    record("kept", days_ago)
    with pytest.raises(DatabaseError), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(statement)
    assert AuditRecord.objects.get().reason == "kept"


def test_retention_removes_only_what_is_older_than_thirteen_months(monkeypatch):
    monkeypatch.setattr(tasks, "BATCH_ROWS", 2)
    for days_ago in (402, 401, 400, 390, 0):
        record(str(days_ago), days_ago)
        EventFactory(subject=str(days_ago), at=timezone.now() - timedelta(days=days_ago))
    assert tasks.prune() == 6
    assert sorted(AuditRecord.objects.values_list("reason", flat=True)) == ["0", "390"]
    assert sorted(Event.objects.values_list("subject", flat=True)) == ["0", "390"]


def test_a_search_needs_every_word_and_takes_wildcards_as_text():
    record("Orçamento 100% usado")
    record("outage")
    found = {
        text: trail.search(AuditRecord.objects.all(), text).count()
        for text in ("API", "api ORÇAMENTO", "%", "_", "x\0y")
    }
    assert list(found.values()) == [2, 1, 1, 0, 0]


def test_an_export_has_every_record_with_its_before_and_after(monkeypatch):
    monkeypatch.setattr(trail, "EXPORT_PAGE_ROWS", 2)
    for number in range(5):
        record(f"={number}", before={}, after={"limit": number})
    rows = list(csv.DictReader(spreadsheets.csv_lines(trail.as_rows(AuditRecord.objects.all()))))
    assert [row["reason"] for row in rows] == ["'=4", "'=3", "'=2", "'=1", "'=0"]
    assert (rows[0]["before"], rows[0]["after"]) == ("{}", '{"limit": 4}')


@pytest.mark.parametrize("reason", ["a\0b", "\ud800", "x" * 2001], ids=["NUL", "surrogate", "long"])
def test_a_reason_that_cannot_be_stored_is_bad_input(reason):
    with refused(400, "reason"):
        record(reason)
