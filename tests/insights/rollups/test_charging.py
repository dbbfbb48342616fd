import pytest
from django.db import connection

from apps.admission.turn.jobs import Job
from apps.insights.models import TotalSpend
from apps.insights.rollups import keeper
from tests.admission.site import Site
from tests.kernel.desk import ANYONE, report_of


@pytest.fixture
def site(transactional_db):
    with Site.running() as site:
        yield site


def totals():
    assert keeper.catch_up(30)
    return list(
        TotalSpend.objects.filter(grain="month", currency="USD").values_list("requests", "money", "estimated")
    )


@pytest.mark.parametrize("records", [2, 100])
def test_an_estimate_that_is_reconciled_in_the_same_instant_is_taken_back(site, monkeypatch, records):
    monkeypatch.setattr(keeper, "BATCH_RECORDS", records)
    id_ = site.ask("api").admission_id
    site.together(
        [
            Job(lambda replica: replica.kernel.complete(ANYONE, id_, report_of("TIMEOUT")), ids=[id_]),
            Job(lambda replica: replica.kernel.reconcile(ANYONE, id_, report_of("SUCCESS")), ids=[id_]),
        ]
    )
    assert totals() == [(1, 250_000_000, 0)]


def test_the_charge_of_an_admission_that_cannot_be_read_is_added_up_all_the_same(site):
    damaged, _ = site.run("api"), site.run("api")
    connection.cursor().execute(
        "UPDATE admission_admission SET body = left(body, -9) WHERE id = %s", [damaged.admission_id]
    )
    assert totals() == [(2, 500_000_000, 0)]
