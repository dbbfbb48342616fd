"""While a turn commits, a busy runner already sends the next one's lock and read."""

import asyncio
import threading

import pytest
from django.db import connection, transaction

from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Record
from apps.admission.storage.head_lock import LOCK_HEAD
from apps.admission.turn import backlog, process
from apps.admission.turn.jobs import keyed_job
from apps.admission.turn.turns import Turns
from tests.admission.site import asking
from tests.kernel.desk import ANYONE, request_of
from tests.support.waiting import eventually

HALF = 12


@pytest.fixture
def read_ahead(site, monkeypatch):
    """How many jobs each turn had that was read ahead."""
    sizes, real = [], Turns.read_ahead
    monkeypatch.setattr(Turns, "read_ahead", lambda turns, jobs: (sizes.append(len(jobs)), real(turns, jobs)))
    monkeypatch.setattr(backlog, "OPERATIONS_A_TURN", HALF)
    site.run("api")
    site.run("api")
    return sizes


def keyed(key):
    request = request_of("api", idempotency_key=key, user_id=key)
    return keyed_job(lambda kernel, *ids: kernel.admit(ANYONE, "acme", request, *ids), "acme", request)


def test_it_finds_the_keys_of_the_turn_that_is_committing(site, read_ahead):
    answers = site.together([keyed(str(each % HALF)) for each in range(2 * HALF)])
    assert read_ahead == [HALF]
    assert [each.admission_id for each in answers[HALF:]] == [each.admission_id for each in answers[:HALF]]
    assert [each.replayed for each in answers] == [False] * HALF + [True] * HALF
    assert verify().differences == []


@pytest.mark.parametrize("when", ["INITIALLY IMMEDIATE", "INITIALLY DEFERRED"])
def test_a_failed_write_or_commit_fails_only_its_own_turn(site, read_ahead, when):
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''refused''; END';
            CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON admission_unsettled DEFERRABLE {when}
            FOR EACH ROW WHEN (new.idempotency_key = '0') EXECUTE FUNCTION refuse()
            """
        )
        try:
            answers = site.together([keyed(str(each)) for each in range(2 * HALF)])
        finally:
            cursor.execute("DROP FUNCTION refuse CASCADE")
    assert read_ahead == [HALF]
    assert [each.status for each in answers[:HALF]] == [503] * HALF
    stored = Admission.objects.filter(state="ADMITTED")
    assert {str(each.id) for each in stored} == {each.admission_id for each in answers[HALF:]}
    assert verify().differences == []


def test_jobs_keep_their_order_over_many_turns(site, read_ahead):
    answers = site.together([asking("api") for _ in range(10 * HALF)])
    records = list(Record.objects.all())[4:]
    assert [str(each.admission_id) for each in records] == [each.admission_id for each in answers]
    assert read_ahead == [HALF] * 9


def test_whoever_waits_for_the_lock_gets_it_before_the_next_turn(site, read_ahead):
    runner, is_waiting, seen = process.runner(), threading.Event(), []
    waiters = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"

    def hold_until_another_waits(replica):
        is_running.set()
        assert is_waiting.wait(10)
        return asking("api").run(replica)

    def wait_for_the_lock():
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(LOCK_HEAD)
            seen.append(Admission.objects.filter(state="ADMITTED").count())
        connection.close()

    async def submit():
        return await asyncio.gather(*map(runner.submit, jobs))

    is_running, jobs = threading.Event(), [asking("api") for _ in range(2 * HALF)]
    jobs[0].run = hold_until_another_waits
    answered = asyncio.run_coroutine_threadsafe(submit(), runner.loop)
    assert is_running.wait(10)
    (other := threading.Thread(target=wait_for_the_lock)).start()
    with connection.cursor() as cursor:
        eventually(lambda: cursor.execute(waiters) and cursor.rowcount)
    is_waiting.set()
    other.join()
    assert (len(answered.result()), read_ahead, seen) == (2 * HALF, [HALF], [HALF])
