from apps.admission.ledger import sums
from apps.insights.forecasts import series
from apps.insights.models import CallerSpend
from apps.insights.reports import usage
from apps.insights.reports.spans import Span
from apps.insights.rollups import adding, keeper
from apps.insights.rollups.grains import DAY, FRESH, MONTH
from apps.kernel.model.values import DAY_MS
from apps.tenancy.actor import operator
from tests.admission.site import Site


def test_a_quarter_is_kept_once_until_it_ends_and_no_answer_changes_then(transactional_db, monkeypatch):
    monkeypatch.setattr(adding, "_THIS_QUARTER", "now() - interval '1 hour'")
    with Site.running() as site:
        for user in ("ana", "bob", "ana"):
            site.run("api", user_id=user)
            assert keeper.catch_up(30)
    now = sums.database_now()

    def answers():
        spans = Span(MONTH.floor(now - DAY_MS), MONTH.ceiling(now)), Span(now - DAY_MS, now + DAY_MS)
        reports = (usage.prepare(operator(), each, "Asia/Kathmandu", ("user",)) for each in spans)
        days = series.read(operator(), CallerSpend, DAY, Span(*map(DAY.floor, spans[1])), "requests", "true")
        return [{each.values: each.requests for each in report.lines()} for report in reports], days

    def grains():
        return set(CallerSpend.objects.values_list("grain", flat=True))

    keeper.ripen()
    before = answers()
    assert (grains(), before[0]) == ({FRESH}, [{("ana",): 2, ("bob",): 1}] * 2)
    monkeypatch.setattr(adding, "_THIS_QUARTER", "now() + interval '1 hour'")
    keeper.ripen()
    assert (grains(), answers()) == ({each.name for each in CallerSpend.grains}, before)
