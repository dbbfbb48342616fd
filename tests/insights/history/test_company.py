from apps.attention.models import Item
from apps.insights.history import company
from apps.insights.models import BandChange
from apps.insights.what_if import answering, asking
from apps.kernel.model.periods import bounds
from apps.kernel.model.values import DAY_MS
from apps.tenancy.models import Tenant
from tests.console.scene import Visitor, admit
from tests.factories import BudgetFactory, PersonFactory, QuotaFactory
from tests.insights.past import ADMIN
from tests.support.governance import command, refused


def test_it_fills_the_pages_says_that_it_is_simulated_and_leaves_the_books_right(past, monkeypatch):
    monkeypatch.setattr(
        company, "_HABITS", [company._HABITS[0]._replace(per_hour=lambda at: 2), company._HABITS[3]]
    )
    BudgetFactory(by=ADMIN, id="real", tenant="acme", resource="llm", limit="5")
    admit("acme", "llm")
    assert "simulated admissions" in command("load_history", "--weeks=3")
    assert admit("simulated-support", "simulated-search").decision == "ADMIT"
    assert command("verify").startswith("No difference")
    assert sorted(Item.objects.values_list("alert", flat=True)) == [
        "BUDGET_FORECAST",
        "PROACTIVE_CAPACITY_WARNING",
    ]
    assert BandChange.objects.filter(resource="simulated-ocr").exists()
    monday, _ = bounds("WEEK", "UTC", past.now - DAY_MS)
    replayed = answering.answer(asking.question(ADMIN, monday, monday + DAY_MS), None, lambda part: None)
    assert (replayed.agreement, replayed.before.requests > 200) == (1, True)

    PersonFactory(username="admin", tenant="*", role="admin")
    admin = Visitor("admin")
    expected = {
        "usage/": "Spent in USD",
        "overload/?period=month": "What turned work away",
        "forecasts/": "simulated-ocr is expected to run short",
        "resources/simulated-ocr/forecast/": "Monday 08:00",
        "budgets/simulated-support-spend/forecast/": "Perhaps from",
    }
    for address, text in expected.items():
        assert text in admin.open(f"/admin/{address}").text
        assert "is simulated." in admin.text
    with refused("ALREADY_LOADED"):
        company.load(2)


def test_it_is_refused_while_a_real_limit_would_be_charged_for_it(past):
    QuotaFactory(by=ADMIN, id="everyone", tenant="*", limit=5, period="DAY")
    with refused("WOULD_BE_COUNTED", saying="everyone"):
        company.load(2)
    assert Tenant.objects.count() == 2
