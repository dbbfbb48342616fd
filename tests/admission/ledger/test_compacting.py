import msgspec
import pytest
from django.db import connection

from apps.admission import live
from apps.admission.ledger import compacting, retention, sums
from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Checks, Head, Record
from apps.admission.queries import compacted
from apps.admission.queries.explanation import explain
from apps.admission.storage import checks
from apps.admission.turn import process
from apps.admission.turn.jobs import keyed_job
from apps.insights.reports import ledger_lines, usage
from apps.insights.reports.spans import Span
from apps.insights.rollups import keeper
from apps.insights.what_if import asking as what_ifs
from apps.kernel.model.answers import as_stored
from apps.kernel.model.bookings import Booking
from apps.kernel.model.values import DAY_MS
from apps.tenancy.actor import operator
from tests.kernel.desk import ANYONE, report_of, request_of
from tests.support.governance import load, refused

MARKED = {"user_id": "ana", "agent_id": "scout", "workflow_id": "close", "labels": {"project": "apollo"}}


def age_and_prune(site, months=2):
    site.age_records(months)
    assert keeper.catch_up(30)
    return retention.prune()


def of_every_kind(site):
    late = site.run("llm", input_tokens=9, outcome="TIMEOUT", execution_id="run-1", **MARKED)
    live.reconcile(ANYONE, late.admission_id, report_of("SUCCESS"))
    return [
        late,
        site.run("llm", input_tokens=7, usage=[{"inputTokens": 5}], execution_id="run-2", **MARKED),
        site.run("api", "llm", tenant="globex", outcome="FAILURE", priority="LOW"),
        site.run("scarce", user_id="bob"),
        site.ask("scarce", concurrency=3, user_id="bob"),
    ]


def told(row):
    admission = row.decoded()
    answer, asked = as_stored(admission, 0), admission.request
    return [
        (answer.state, answer.decision, answer.reason, answer.outcome, answer.limited_by, answer.priority),
        (
            admission.tenant,
            admission.user,
            asked.agent_id,
            asked.workflow_id,
            asked.execution_id,
            asked.labels,
        ),
        (admission.created_at, admission.money, {each.resource_id for each in asked.requirements}),
    ]


def test_a_line_tells_who_asked_for_what_how_it_ended_and_the_charge(site, monkeypatch):
    monkeypatch.setattr(compacting, "BATCH_ROWS", 3)
    ids = [each.admission_id for each in of_every_kind(site)]
    before = [told(Admission.objects.get(id=each)) for each in ids]

    assert [age_and_prune(site), retention.prune()] == [5, 0]

    assert (Admission.objects.count(), Record.objects.exclude(tier=Record.Tier.LINE).count()) == (0, 0)
    assert [Record.objects.filter(admission_id=each).count() for each in ids] == [2, 1, 1, 1, 1]
    assert [told(compacted.find(each)) for each in ids] == before
    assert [each.action for each in explain(compacted.find(ids[0])).timeline] == ["complete", "reconcile"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_column_size(r) FROM admission_record r WHERE admission_id = %s", [ids[1]])
        assert cursor.fetchone()[0] <= 300
    assert age_and_prune(site, 12) == 0
    assert [compacted.find(each) for each in ids] == [None] * 5


def test_no_report_balance_or_later_limit_can_tell(site):
    of_every_kind(site)
    credit = Booking(kind="CREDIT", resource_id="api", cost="0.01", reason="Goodwill", **MARKED)
    live.book(ANYONE, "acme", credit)
    site.age_records(2)
    now = sums.database_now()
    # It begins and ends among the records, so those quarters of an hour are read from the ledger.
    times = [round(each.timestamp() * 1000) for each in Record.objects.values_list("at", flat=True)]
    spans = Span(now - 90 * DAY_MS, now), Span(times[2], times[-1] + 1)
    filters = [{}, {"user": "ana"}, {"user": ""}, {"resource": "llm"}, {"execution": "run-1"}]
    filters += [
        {"tenant": "globex"},
        {"label.project": "apollo"},
        {"workflow": "close"},
        {"source": "CREDIT"},
    ]
    groupings = [("execution", "resource"), ("user", "agent", "workflow", "source", "label.project")]

    def answers():
        assert keeper.catch_up(30)
        return [
            (
                [list(usage.prepare(operator(), span, "UTC", by, **where).export()) for by in groupings],
                ledger_lines.latest(operator(), span, where, before=None, most=20),
            )
            for span in spans
            for where in filters
        ]

    before, spent = answers(), site.spent()
    assert all(all(reports) and lines for reports, lines in before[: len(filters)])
    assert retention.prune() == 6
    assert (answers(), site.spent(), verify(full=True).differences) == (before, spent, [])
    load("""budgets:
      - {id: runs, tenant: "*", execution: run-2, limit: 9, period: TOTAL}
      - {id: projects, tenant: "*", workflow: close, labels: {project: apollo}, limit: 9, period: TOTAL}
    """)
    assert (site.spent("runs"), site.spent("projects")) == ({"acme": "0.005"}, {"acme": "0.004"})


def test_open_and_unreconciled_work_keeps_every_step_until_it_has_been_settled_long(site):
    running, unknown = site.ask("api"), site.run("api", outcome="TIMEOUT")
    site.run("api")

    def explanations():
        return [explain(Admission.objects.get(id=each.admission_id)) for each in (running, unknown)]

    site.age_records(2)
    Checks.objects.update(at="2001-01-01T00:00:00Z")
    before = explanations()
    site.run("api")
    assert age_and_prune(site, 0) == Checks.objects.count() == 1
    assert explanations() == before
    assert all(each.limits for each in before)
    site.complete(running), live.reconcile(ANYONE, unknown.admission_id, report_of("FAILURE"))
    assert (age_and_prune(site, 0), verify(full=True).differences) == (0, [])
    assert (age_and_prune(site), Record.objects.exclude(tier=Record.Tier.LINE).count()) == (3, 0)


def test_an_idempotency_key_lasts_as_long_as_the_detail(site, settings):
    request = request_of("api", idempotency_key="once")

    def ask():
        return process.run(
            keyed_job(lambda kernel, *ids: kernel.admit(ANYONE, "acme", request, *ids), "acme", request)
        )

    site.complete(ask())
    settings.DETAIL_DAYS = 70
    assert (age_and_prune(site), ask().replayed) == (0, True)
    assert (age_and_prune(site, 1), ask().replayed) == (1, False)


@pytest.mark.parametrize(("days", "expected"), [(None, 0), (30, 1)])
def test_an_earlier_installation_keeps_its_detail_until_told_otherwise(site, settings, days, expected):
    site.run("api")
    Head.objects.update(keeps_all_detail=True)
    settings.DETAIL_DAYS = days
    assert age_and_prune(site, 12) == expected


def test_a_what_if_refuses_a_period_that_it_could_replay_only_in_part(site):
    site.run("api")
    age_and_prune(site)
    now = sums.database_now()
    assert what_ifs.question(operator(), now - 29 * DAY_MS, now).end == now
    with refused(400, "from", saying="expired"):
        what_ifs.question(operator(), now - 70 * DAY_MS, now)


def test_no_step_goes_before_the_roll_ups_have_counted_it(site):
    site.run("api")
    site.age_records(2)
    assert [retention.prune(), age_and_prune(site, 0)] == [0, 1]


def test_packing_keeps_each_decisions_checks(site):
    rows = [Admission.objects.get(id=site.run("api").admission_id) for _ in range(3)]
    before = [msgspec.to_builtins(explain(each)) for each in rows]
    checks.pack(10**6)
    assert list(Checks.objects.values_list("is_packed", flat=True)) == [True]
    assert [msgspec.to_builtins(explain(each)) for each in rows] == before
    assert [each["limits"][0]["used"] for each in before] == [0, 1, 2]
