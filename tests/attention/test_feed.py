import threading

from django.db import connection, transaction
from django.test import Client

from apps.attention.models import Entry, Progress
from apps.audit.models import Event
from tests.factories import EventFactory, KeyFactory
from tests.support.waiting import all_at_once


def reader(actor, **terms):
    token = KeyFactory(by=actor, role="viewer", **terms).token
    client = Client(headers={"Authorization": f"Bearer {token}"})
    return lambda **query: client.get("/api/v1/events", query).json()


def test_an_event_that_commits_late_is_not_passed_over(world):
    read = reader(world.admin)
    cursor = read(cursor="latest")["cursor"]
    written, may_commit = threading.Event(), threading.Event()

    def slow_writer():
        with transaction.atomic():
            EventFactory(type="BUDGET_EXCEEDED")
            written.set()
            may_commit.wait(30)
        connection.close()

    writer = threading.Thread(target=slow_writer)
    writer.start()
    written.wait(30)
    quick = EventFactory()
    first = read(cursor=cursor)
    may_commit.set()
    writer.join()
    second = read(cursor=first["cursor"])
    assert Event.objects.get(type="BUDGET_EXCEEDED").pk < quick.pk  # so going by ids would have missed it
    assert [[each["type"] for each in page["results"]] for page in (first, second)] == [
        ["capacity.BUDGET_WARNING"],
        ["capacity.BUDGET_EXCEEDED"],
    ]


def test_readers_racing_with_writers_all_get_every_event_in_one_order(world):
    read = reader(world.admin)
    start = read(cursor="latest")["cursor"]

    def work(number):
        seen, cursor = [], start
        for each in range(25 * (number < 3)):
            EventFactory(data={"number": 100 * number + each})
        while number >= 3 and len(seen) < 75:
            page = read(cursor=cursor, limit=7)
            seen, cursor = seen + [each["data"]["number"] for each in page["results"]], page["cursor"]
        connection.close()
        return seen

    *_writers, one, other = all_at_once(5, work)
    assert one == other
    assert sorted(one) == [100 * writer + each for writer in range(3) for each in range(25)]


def test_a_tenant_reads_its_own_events_and_the_availability_of_shared_resources(world):
    read = reader(world.admin, tenants=("acme",))
    cursor = read(cursor="latest")["cursor"]
    for name, tenant in [
        ("BUDGET_WARNING", "acme"),
        ("BUDGET_WARNING", "globex"),
        ("BUDGET_WARNING", ""),
        ("CIRCUIT_OPENED", "globex"),
        ("CIRCUIT_OPENED", ""),
    ]:
        EventFactory(type=name, tenant=tenant, data={"limit": "0.000000007"})
    own, shared = read(cursor=cursor)["results"]
    assert (shared["type"], "tenant" in shared) == ("capacity.CIRCUIT_OPENED", False)
    assert own.keys() >= {"id", "source", "type", "time", "subject", "sequence"}
    assert (own["specversion"], own["tenant"], own["data"]) == ("1.0", "acme", {"limit": "0.000000007"})
    assert read(cursor=cursor, type="circuit_opened")["results"] == [shared]


def test_a_wrong_cursor_or_type_is_an_error_and_not_silence(world):
    read = reader(world.admin)
    assert [read(cursor=each)["field"] for each in ("9" * 18, "x", "9" * 40)] == ["cursor"] * 3
    assert "The nearest is BUDGET_WARNING" in read(type="BUDGET_WARN")["detail"]


def test_a_reader_goes_on_across_a_restore_and_no_id_comes_twice(world):
    read = reader(world.admin)
    backed_up = read(cursor="latest")["cursor"]
    EventFactory(data={"number": 1})
    lost = read(cursor=backed_up)
    Entry.objects.filter(position__gt=backed_up).delete()
    Progress.objects.filter(name="numbered").update(position=backed_up)
    assert read(cursor=lost["cursor"])["results"] == []
    EventFactory(data={"number": 2})
    [event] = read(cursor=lost["cursor"])["results"]
    assert event["data"] == {"number": 2}
    assert event["id"] != lost["results"][0]["id"]
