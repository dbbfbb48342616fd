"""Of what tenants share, each sees whether there is room, and not how much all of them use."""

import pytest

from tests.console.scene import Visitor, admit, complete
from tests.factories import BudgetFactory
from tests.support.governance import patch


@pytest.fixture
def spent(world):
    BudgetFactory(by=world.admin, id="pooled", limit="1000")
    patch(world.admin, "resource", "shared-api", capacity={"maxConcurrency": 100})
    complete(admit("globex", requirements=[{"resourceId": "shared-api", "cost": "612.34"}]))
    admit("globex", concurrency=37)
    return admit("acme", requirements=[{"resourceId": "shared-api", "cost": "450"}])


def test_no_page_shows_a_tenant_the_total_spent_from_a_shared_budget(spent):
    for path in ("", "budgets/", "budgets/pooled/", f"admissions/{spent.admission_id}/"):
        assert "612.34" in Visitor("admin").open(f"/admin/{path}").text, path
        text = Visitor("owner").open(f"/admin/{path}").text
        assert "612.34" not in text, path
        assert "387.66" not in text, path


def test_home_does_not_show_a_tenant_how_full_a_shared_resource_is(spent):
    assert "37%" in Visitor("admin").open("/admin/").text
    text = Visitor("owner").open("/admin/").text
    assert "shared-api" in text
    assert "37%" not in text
