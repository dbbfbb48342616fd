from concurrent.futures import Future
from types import SimpleNamespace

from apps.admission.turn.backlog import Backlog
from apps.admission.turn.jobs import Job
from apps.kernel.model.requests import Caller


def add(backlog, tenant, count, size=1):
    """Each has a key of its own."""
    keys = [SimpleNamespace(caller=Caller(f"key:{each}", frozenset([tenant]))) for each in range(count)]
    jobs = [Job(print, key, size=size) for key in keys]
    for job in jobs:
        job.future = Future()
        backlog.add(job)
    return jobs


def turns(backlog):
    return list(iter(backlog.take, []))


def test_a_turn_is_bounded_by_operations_and_keeps_a_tenants_order():
    backlog = Backlog()
    jobs = add(backlog, "acme", 25, size=100)
    assert turns(backlog) == [jobs[:10], jobs[10:20], jobs[20:]]


def test_a_tenant_waits_only_for_the_turn_under_way_of_anothers_flood():
    for count, size in ((100, 1000), (20_000, 1)):
        backlog = Backlog()
        add(backlog, "flood", count, size)
        backlog.take()
        calls = add(backlog, "acme", 50)
        turn = backlog.take()
        assert turn[:50] == calls
        assert sum(job.size for job in turn) <= 250


def test_small_calls_never_starve_a_batch():
    backlog = Backlog()
    batches, served = add(backlog, "bulk", 3, size=1000), []
    for _ in range(6):
        add(backlog, "acme", 300)
        served += backlog.take()
    assert set(batches) <= set(served)


def test_what_a_turn_had_no_room_for_stays_first_and_what_was_given_up_is_dropped():
    backlog = Backlog()
    first, given_up = add(backlog, "acme", 2)
    taken = backlog.take()
    later = add(backlog, "acme", 1)
    given_up.future.cancel()
    backlog.put_back(taken)
    assert turns(backlog) == [[first, *later]]
    assert not backlog


def test_a_turn_that_waited_for_the_lock_takes_in_late_comers_up_to_its_bound():
    backlog = Backlog()
    first, turn = add(backlog, "acme", 1, size=400), backlog.take()
    later = add(backlog, "acme", 2, size=400)
    backlog.top_up(turn)
    assert (turn, backlog.take()) == ([*first, later[0]], later[1:])


def test_callers_who_ask_again_at_once_come_to_two_groups_of_a_size():
    backlog, sizes = Backlog(), []
    add(backlog, "acme", 1)
    answered = backlog.take_half()
    add(backlog, "acme", 39)
    for _ in range(4):
        turn = backlog.take_half()
        add(backlog, "acme", len(answered))
        answered = turn
        sizes.append(len(turn))
    assert sizes == [20] * 4


def test_a_few_calls_share_one_turn():
    backlog = Backlog()
    assert add(backlog, "acme", 12) == backlog.take_half()
