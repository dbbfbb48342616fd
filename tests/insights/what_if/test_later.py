import msgspec
import pytest

from apps.audit.models import AuditRecord
from apps.insights.history.recording import Call
from apps.kernel.model.capacity_reservations import ReservationRequest
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import HOUR_MS, MINUTE_MS
from apps.kernel.simulation.world import SIMULATOR
from tests.insights.past import asking
from tests.insights.what_if.test_answering import answer, p95_wait


def keep_audit(world):
    """A recorded world stores none of its own."""
    [audit] = world.kernel.turn.journal.audits
    AuditRecord.objects.create(**msgspec.structs.asdict(audit) | {"at": to_datetime(audit.at)})


@pytest.mark.parametrize(("is_cancelled", "wait_ms"), [(False, 2 * MINUTE_MS), (True, 0)])
def test_a_replay_keeps_the_room_that_was_reserved(past, is_cancelled, wait_ms):
    world = past.world(past.now - 3 * 24 * HOUR_MS)
    starts_at = past.now - 2 * HOUR_MS
    span = {"startsAt": to_datetime(starts_at), "endsAt": to_datetime(starts_at + 10 * MINUTE_MS)}
    asked = msgspec.convert(
        {"resourceId": "llm", "capacity": {"maxConcurrency": 1}, **span}, ReservationRequest
    )

    def reserve():
        made.append(world.kernel.reservations.make(SIMULATOR, "acme", asked))
        keep_audit(world)

    def cancel():
        world.kernel.reservations.cancel(SIMULATOR, made[0].capacity_reservation_id, None)
        keep_audit(world)

    made = []
    world.at(world.now + 1, reserve)
    if is_cancelled:
        world.at(starts_at - MINUTE_MS, cancel)
    long = [{"resourceId": "llm", "estimatedDurationMs": 2 * MINUTE_MS}]
    for _ in range(2):
        Call(world, "globex", asking(requirements=long, leaseMs=HOUR_MS), 2 * MINUTE_MS).ask_at(starts_at)
    past.store(world)
    found = answer()
    assert (found.agreement, found.before.wait_p95_ms, p95_wait(world)) == (1, wait_ms, wait_ms)


def test_scheduled_work_waits_from_its_time_and_is_no_load_if_that_never_came(past):
    world = past.world(past.now - 3 * HOUR_MS)
    later = asking("llm", notBefore=to_datetime(world.now + HOUR_MS))
    kept, withdrawn = (Call(world, "acme", later, 1000) for _ in range(2))
    for each in (kept, withdrawn):
        each.ask_at(world.now + 1)
    world.at(world.now + MINUTE_MS, lambda: world.kernel.cancel(SIMULATOR, withdrawn.admission.id))
    past.store(world)
    found = answer().before
    assert (found.requests, found.started, found.turned_away, found.wait_p95_ms) == (1, 1, 0, 0)
