from collections import Counter

from apps.admission import live
from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Record
from apps.admission.turn import replica
from apps.admission.turn.jobs import Job
from apps.kernel import journal
from tests.admission.site import asking
from tests.kernel.desk import ANYONE
from tests.support.governance import load


def test_jobs_that_arrive_together_share_a_commit_and_a_refused_one_stops_nobody(site):
    first, unknown, last = site.together([asking("api"), asking("apj"), asking("api")])
    assert (first.decision, unknown.status, last.decision) == ("ADMIT", 404, "ADMIT")
    assert list(Counter(Record.objects.values_list("turn", flat=True)).values()) == [2]


def test_a_job_that_breaks_half_way_fails_alone_and_leaves_nothing(site):
    def break_after_taking_a_slot(replica):
        asking("scarce").run(replica)
        raise RuntimeError("broken")

    first, broken, last = site.together([asking("scarce"), Job(break_after_taking_a_slot), asking("scarce")])
    assert (first.decision, broken.status, last.decision) == ("ADMIT", 500, "ADMIT")
    assert {str(each.id) for each in Admission.objects.all()} == {first.admission_id, last.admission_id}
    assert live.resource("scarce").state.in_use == 2
    assert verify().differences == []


def test_jobs_that_a_full_turn_has_no_room_for_go_on_in_order_in_the_next(site, monkeypatch):
    monkeypatch.setattr(journal, "_MOST_RECORDS", 4)
    answers = site.together([asking("api") for _ in range(10)])
    records = list(Record.objects.all())
    assert [str(each.admission_id) for each in records] == [each.admission_id for each in answers]
    assert list(Counter(each.turn for each in records).values()) == [4, 4, 2]


def test_a_newcomer_does_not_pass_the_waiters_that_a_full_turn_has_yet_to_serve(site, monkeypatch):
    site.together([asking("scarce") for _ in range(12)])
    monkeypatch.setattr(journal, "_MOST_RECORDS", 4)
    load("resources: [{id: scarce, type: API, capacity: {maxConcurrency: 12}}]")
    assert site.ask("scarce").decision == "QUEUE"
    assert list(Counter(Record.objects.filter(action="grant").values_list("turn")).values()) == [4, 4, 2]


def test_a_turn_that_writes_ahead_stores_each_admission_as_it_ended(site, monkeypatch):
    monkeypatch.setattr(replica, "MOST_WRITTEN_AHEAD", 2)
    jobs = [asking("api") for _ in range(5)]
    end_the_first = Job(lambda replica: replica.kernel.cancel(ANYONE, jobs[0].result.admission_id))
    site.together([*jobs, end_the_first])
    states = {str(each.id): (each.state, each.decoded().state) for each in Admission.objects.all()}
    assert [states[job.result.admission_id] for job in jobs] == [("CANCELLED",) * 2] + [("ADMITTED",) * 2] * 4
    assert list(Counter(Record.objects.values_list("turn", flat=True)).values()) == [6]


def test_what_was_written_ahead_is_undone_when_a_later_job_breaks(site, monkeypatch):
    monkeypatch.setattr(replica, "MOST_WRITTEN_AHEAD", 1)
    *answers, broken = site.together([asking("api"), asking("api"), Job(lambda replica: 1 / 0)])
    assert broken.status == 500
    assert {str(each.id) for each in Admission.objects.all()} == {each.admission_id for each in answers}


def test_text_that_looks_like_a_separator_is_stored_as_it_came(site):
    references = {"note": "one\ntwo\\n'; null\u2028", "end": [0, None, []]}
    answers = site.together([asking("api", references=references, idempotency_key=key) for key in "'\\"])
    stored = [Admission.objects.get(id=each.admission_id).decoded().request for each in answers]
    assert [(each.idempotency_key, each.references) for each in stored] == [
        ("'", references),
        ("\\", references),
    ]


def test_a_write_ahead_that_the_database_refuses_admits_nobody(site, monkeypatch):
    monkeypatch.setattr(replica, "MOST_WRITTEN_AHEAD", 1)
    site.ask("api", idempotency_key="taken")
    answers = site.together([asking("api"), asking("api", idempotency_key="taken"), asking("api")])
    assert ([each.status for each in answers], Admission.objects.count()) == ([503] * 3, 1)
    assert site.ask("api").decision == "ADMIT"
