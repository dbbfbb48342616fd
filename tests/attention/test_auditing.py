"""What people do to admissions is audited by the turn that does it, and once."""

import pytest

from apps.admission import live
from apps.attention import remedies, reviews, waiters
from apps.audit import trail
from apps.audit.models import AuditRecord
from apps.insights import bookings
from apps.kernel.model.bookings import Booking
from apps.kernel.model.requests import Report
from tests.console.pages.plans.planning import on, submit
from tests.console.scene import admit
from tests.factories import ResourceFactory


def test_each_is_on_the_trail_with_its_actor_and_reason(desk, monkeypatch):
    owner = desk.world.owner
    ResourceFactory(by=desk.world.admin, id="people", type="HUMAN")
    monkeypatch.setattr(trail, "record", lambda *_, **__: pytest.fail("It was written outside its turn."))

    lost = desk.finish(admit("acme"), "UNKNOWN").admission_id
    remedies.reconcile(owner, desk.sweep()[0], lost, Report(outcome="FAILURE"), reason="Looked it up")
    for _ in range(2):
        bookings.book(
            owner, live.caller_for(owner), "acme", Booking(cost="1", reason="Invoice", idempotency_key="k")
        )
    admit("acme", concurrency=5)
    waiters.dequeue(owner, admit("acme").admission_id, reason="Stale")
    submit("acme", on("people", "check"))
    reviews.hand_back(owner, reviews.take(owner).admission_id, reason="Not my field")
    reviews.answer(owner, reviews.take(owner).admission_id, is_approved=False, reason="Wrong")

    records = AuditRecord.objects.filter(kind="admission", actor_name="owner", tenant="acme").order_by("id")
    assert list(records.values_list("action", "reason")) == [
        ("reconcile", "Looked it up"),
        ("book", "Invoice"),
        ("cancel", "Stale"),
        ("handBack", "Not my field"),
        ("reject", "Wrong"),
    ]
    assert (records[0].before["state"], records[0].after["state"]) == ("UNKNOWN", "FAILED")
