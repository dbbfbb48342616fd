"""One object at fault is set aside and announced; a process at work is not taken for a frozen one."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from apps.admission import live
from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Cell
from apps.admission.storage import heartbeat, statements
from apps.admission.storage.orm_thread import OrmThread
from apps.admission.storage.store import Store
from apps.admission.turn import process
from apps.admission.turn.jobs import Job, keyed_job
from apps.attention.models import Item, Severity
from apps.attention.sweep import Sweeper
from apps.audit.models import Event
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.model.problems import Problem
from tests.admission.site import asking
from tests.kernel.desk import ANYONE, request_of


def set_aside():
    return [(each.data["kind"], each.data["id"]) for each in Event.objects.filter(type="OBJECT_SET_ASIDE")]


def test_a_timer_that_fails_is_set_aside_raises_an_item_and_is_tried_again_after_a_restart(site, monkeypatch):
    bad, good = (site.ask("scarce", lease_ms=100).admission_id for _ in range(2))
    finish = Lifecycle.finish

    def failing(lifecycle, work, *rest):
        assert work.admission.id != bad
        finish(lifecycle, work, *rest)

    monkeypatch.setattr(Lifecycle, "finish", failing)
    time.sleep(0.15)
    assert site.ask("api").decision == "ADMIT"
    assert set_aside() == [("admission", bad)]
    assert (Admission.objects.get(id=bad).state, Admission.objects.get(id=good).state) == (
        "ADMITTED",
        "LEASE_EXPIRED",
    )
    with pytest.raises(Problem, match="set aside"):
        live.read(ANYONE, bad)
    Sweeper().sweep()
    assert Item.objects.get(alert="OBJECT_SET_ASIDE").severity == Severity.CRITICAL

    monkeypatch.undo()
    process.stop()
    assert live.read(ANYONE, bad).state == "LEASE_EXPIRED"


@pytest.mark.parametrize("damage", ["left(body, -9)", """replace(body, '"NORMAL"', '7')"""])
def test_an_admission_that_cannot_be_read_fails_only_the_calls_that_name_it(site, damage):
    bad = site.ask("scarce", idempotency_key="k").admission_id
    good = site.ask("scarce")
    process.stop()
    connection.cursor().execute(f"UPDATE admission_admission SET body = {damage} WHERE id = %s", [bad])
    request = request_of("scarce", idempotency_key="k")
    again = keyed_job(lambda kernel, *ids: kernel.admit(ANYONE, "acme", request, *ids), "acme", request)
    repeat, other = site.together([again, asking("api")])
    assert (repeat.status, other.decision) == (500, "ADMIT")
    assert site.complete(good).state == "COMPLETED"
    assert set_aside() == [("admission", bad)]


@pytest.mark.parametrize("value", ["[0,", '[0,"x",0,0]'])
def test_a_counter_that_cannot_be_read_is_counted_again_from_the_records(site, value):
    site.run("api")
    process.stop()
    Cell.objects.filter(identity__startswith="BUDGET/cap").update(value=value)
    site.run("api")
    assert site.spent() == {"acme": "0.50"}
    assert [kind for kind, _ in set_aside()] == ["cell"]
    assert verify().differences == []


def test_a_resources_condition_that_cannot_be_read_starts_empty(site):
    site.run("api", outcome="FAILURE")
    process.stop()
    assert Cell.objects.filter(key="gate/api").update(value='{"circuit": 5}') == 1
    assert site.run("api").state == "COMPLETED"
    assert set_aside() == [("cell", "gate/api")]


def test_an_object_of_the_configuration_that_cannot_be_read_stops_no_other(site):
    site.run("api")
    process.stop()
    connection.cursor().execute("""UPDATE configuration_resource SET data = '{"id": 5}' WHERE id = 'llm'""")
    assert site.run("api").state == "COMPLETED"
    assert set_aside() == [("configuration", "resource/llm")]


@pytest.mark.parametrize(("has_heartbeat", "ending"), [(True, "ADMIT"), (False, 503)])
def test_a_long_turn_is_ended_as_frozen_only_if_its_process_shows_no_life(
    site, monkeypatch, has_heartbeat, ending
):
    monkeypatch.setattr(statements, "SET_UP", statements.SET_UP.replace(b"'5 seconds'", b"'1.5 seconds'"))
    monkeypatch.setattr(heartbeat, "_BEAT_SECONDS", 0.1 if has_heartbeat else 60)
    process.stop()
    site.run("api")

    async def wait_for_the_lock():
        store = await Store.connect(OrmThread())
        await store.transaction.begin()
        await store.close()

    def work_long(replica):
        rivals.append(other.submit(asyncio.run, wait_for_the_lock()))
        time.sleep(2.5)
        return asking("api").run(replica)

    with ThreadPoolExecutor(1) as other:
        rivals = []
        [result] = site.together([Job(work_long)])
        rivals[0].result()
    assert (getattr(result, "decision", None) or result.status) == ending
