import pytest
from django.db import DatabaseError, connection

from apps.admission import live
from apps.admission.ledger import opening, sums
from apps.admission.ledger.verification import verify
from apps.admission.models import LedgerSum, Record
from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.kernel.model.configured_limits import allowance_limit
from apps.kernel.model.schema import Budget
from apps.kernel.model.values import NEVER
from apps.kernel.state import state
from tests.kernel.desk import ANYONE, report_of
from tests.support.governance import load


def test_a_new_limit_of_any_kind_starts_from_the_sum_of_the_records(site):
    for _ in range(3):
        site.run("api", "llm", quantity=2, input_tokens=10, user_id="ana")
    site.run("api", tenant="globex", usage={"cost": "0.000000001"})
    unknown = site.run("api", outcome="TIMEOUT", agent_id="bot")
    live.reconcile(ANYONE, unknown.admission_id, report_of("FAILURE"))
    site.ask("api")
    load("""
    quotas:
      - {id: admissions, limit: 99, period: TOTAL}
      - {id: on-llm, resource: llm, limit: 99, period: TOTAL}
      - {id: tokens, user: ana, unit: TOKENS, limit: 999, period: TOTAL}
      - {id: bot, agent: bot, limit: 99, period: TOTAL}
    budgets:
      - {id: dollars, limit: 9, period: TOTAL}
      - {id: llm-cost, tenant: acme, resource: llm, limit: 9, period: TOTAL}
    """)
    quotas = live.balances("quota", ["admissions", "on-llm", "tokens", "bot"], None)
    assert {id: (each.consumed, each.reserved) for id, (each,) in quotas.items()} == {
        "admissions": (8, 1),
        "on-llm": (6, 0),
        "tokens": (60, 0),
        "bot": (1, 0),
    }
    assert (site.spent("dollars"), site.spent("llm-cost")) == ({None: "1.530000001"}, {"acme": "0.03"})


def test_a_limit_that_was_counted_ahead_goes_on_from_its_last_record(site):
    site.run("api")
    now = sums.database_now()
    budget = Budget(id="later", tenant="*", limit="9", period="TOTAL")
    opening.count_ahead([allowance_limit(budget, "UTC", ())], now)
    assert LedgerSum.objects.get().through_number == 2
    site.run("api")
    load('budgets: [{id: later, tenant: "*", limit: 9, period: TOTAL}]')
    assert site.spent("later") == {"acme": "0.50"}
    assert not LedgerSum.objects.exists()


def test_a_limit_that_returns_to_an_earlier_shape_is_counted_afresh(site):
    for period in ("TOTAL", "MONTH", "TOTAL"):
        load(f'budgets: [{{id: cap, tenant: "*", limit: 100, period: {period}}}]')
        site.run("api")
    assert site.spent() == {"acme": "0.75"}
    assert verify().differences == []


def test_the_counters_of_many_users_are_read_on_demand_and_the_fullest_are_found(site, monkeypatch):
    monkeypatch.setattr(state, "_MOST_SHAPES", 5)
    monkeypatch.setattr(sums, "_SUMS_A_PART", 7)
    monkeypatch.setattr(opening, "_MOST_SUMS_HELD", 3)
    for number in [*range(30), *range(30)]:
        site.run("scarce", user_id=f"User-{number}", quantity=number + 1)
    assert process.run(Job(lambda replica: len(replica.kernel._state.cells._live), only_reads=True)) < 25
    load('quotas: [{id: later, user: "*", limit: 60, period: MONTH}]')
    for quota in ("each-user", "later"):
        fullest = live.balances("quota", [quota], None, most=4)[quota]
        assert [each.consumed for each in fullest] == [60, 58, 56, 54]
    [found] = live.balances("quota", ["later"], None, containing="user-7")["later"]
    assert (found.whose.user, found.consumed) == ("User-7", 16)
    assert site.ask("scarce", user_id="User-29").reason == "QUOTA_EXCEEDED"
    assert verify().differences == []


def test_a_span_holds_the_charges_of_the_grants_made_in_it(site):
    answer = site.run("api")
    limit = live.catalog().allowances["BUDGET/cap"]
    granted_at = round(
        Record.objects.get(admission_id=answer.admission_id, action="admit").at.timestamp() * 1000
    )
    spans = [(0, granted_at), (granted_at, granted_at + 1), (granted_at + 1, NEVER)]
    assert [sums.used(span).totals(limit).total() for span in spans] == [0, 250_000_000, 0]


def test_records_can_only_be_added(site):
    site.run("api")
    for statement in ("UPDATE %s SET requests = 0", "DELETE FROM %s", "TRUNCATE %s"):
        with pytest.raises(DatabaseError), connection.cursor() as cursor:
            cursor.execute(statement % Record._meta.db_table)
    assert list(Record.objects.values_list("action", "requests")) == [("admit", None), ("complete", 1)]
