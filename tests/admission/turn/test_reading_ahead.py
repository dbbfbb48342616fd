"""While a turn commits, a busy runner already sends the next one's lock and read."""

import asyncio
import threading
from contextlib import contextmanager

import pytest
from django.db import connection, transaction

from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Record
from apps.admission.storage.head_lock import LOCK_HEAD
from apps.admission.turn import backlog, process, runner
from apps.admission.turn.jobs import keyed_job
from apps.admission.turn.turns import Turns
from apps.kernel.model.answers import Answer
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


@contextmanager
def storing_the_first(statement, when):
    """The server runs that statement as it stores, or commits, the admission with the key 0."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql
            AS $$BEGIN {statement}; RETURN NULL; END$$;
            CREATE CONSTRAINT TRIGGER meddle AFTER INSERT ON admission_unsettled DEFERRABLE INITIALLY {when}
            FOR EACH ROW WHEN (new.idempotency_key = '0') EXECUTE FUNCTION meddle()
            """
        )
        try:
            yield
        finally:
            cursor.execute("DROP FUNCTION meddle CASCADE")


@pytest.mark.parametrize("when", ["IMMEDIATE", "DEFERRED"])
def test_a_failed_write_or_commit_fails_only_its_own_turn(site, read_ahead, when):
    with storing_the_first("RAISE 'refused'", when):
        answers = site.together([keyed(str(each)) for each in range(2 * HALF)])
    assert read_ahead == [HALF]
    assert [each.status for each in answers[:HALF]] == [503] * HALF
    stored = Admission.objects.filter(state="ADMITTED")
    assert {str(each.id) for each in stored} == {each.admission_id for each in answers[HALF:]}
    assert verify().differences == []


def test_jobs_that_were_given_up_during_the_last_commit_are_not_run(site, read_ahead, monkeypatch):
    monkeypatch.setattr(runner, "LONGEST_TURN_SECONDS", 1)
    wait = "SET LOCAL lock_timeout = 0; PERFORM pg_advisory_xact_lock(1)"
    with storing_the_first(wait, "DEFERRED"), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(1)")
        answers = site.together([keyed(str(each)) for each in range(2 * HALF)])
        monkeypatch.setattr(runner, "LONGEST_TURN_SECONDS", 15)
        cursor.execute("SELECT pg_advisory_unlock(1)")
        eventually(lambda: isinstance(site.together([keyed("0")])[0], Answer))
    assert ([each.status for each in answers], read_ahead) == ([503] * 2 * HALF, [HALF])
    keys = Admission.objects.filter(state="ADMITTED").values_list("idempotency_key", flat=True)
    assert sorted(map(int, keys)) == list(range(HALF))


def test_jobs_keep_their_order_over_many_turns(site, read_ahead):
    answers = site.together([asking("api") for _ in range(10 * HALF)])
    records = list(Record.objects.all())[4:]
    assert [str(each.admission_id) for each in records] == [each.admission_id for each in answers]
    assert read_ahead == [HALF] * 9


def test_whoever_waits_for_the_lock_gets_it_before_the_next_turn(site, read_ahead):
    taker, is_waiting, seen = process.runner(), threading.Event(), []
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
        return await asyncio.gather(*map(taker.submit, jobs))

    is_running, jobs = threading.Event(), [asking("api") for _ in range(2 * HALF)]
    jobs[0].run = hold_until_another_waits
    answered = asyncio.run_coroutine_threadsafe(submit(), taker.loop)
    assert is_running.wait(10)
    (other := threading.Thread(target=wait_for_the_lock)).start()
    with connection.cursor() as cursor:
        eventually(lambda: cursor.execute(waiters) and cursor.rowcount)
    is_waiting.set()
    other.join()
    assert (len(answered.result()), read_ahead, seen) == (2 * HALF, [HALF], [HALF])


def test_no_turn_is_taken_early_in_a_flood(site, read_ahead):
    site.together([asking("scarce") for _ in range(400 + 3 * HALF)])
    assert sum(read_ahead) <= 400
