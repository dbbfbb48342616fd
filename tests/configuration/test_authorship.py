"""What the platform made, only the platform changes, unless it says otherwise."""

from importlib import import_module

import pytest
from django.apps import apps

from apps.configuration import changes, edits
from apps.configuration.kinds import KINDS
from apps.configuration.models import Budget
from apps.tenancy import access, members
from tests.factories import PersonFactory, UserFactory
from tests.support.governance import create, load, move, patch, refused, row, serving

MADE = {
    "budget": {"tenant": "acme", "limit": 100},
    "quota": {"resource": "acme-api", "limit": 5, "period": "DAY"},
    "resource": {"type": "API", "tenantScope": "TENANT", "tenant": "acme", "cost": {"perRequest": 1}},
    "pool": {"resources": ["acme-api"]},
    "capability": {"resources": [{"resourceId": "acme-api"}]},
}


@pytest.mark.parametrize("kind", MADE)
def test_a_tenant_edits_what_it_made_and_what_the_platform_hands_it(world, kind):
    create(world.admin, kind, id="imposed", **MADE[kind])
    create(world.owner, kind, id="mine", **MADE[kind])
    with refused(403):
        patch(world.owner, kind, "imposed", name="Mine")
    with refused(403):
        move(world.owner, kind, "imposed", "RETIRED")
    changes.submit(
        world.owner, [edits.replace(world.owner, KINDS[kind], "mine", {"id": "mine"} | MADE[kind])]
    )
    assert move(world.owner, kind, "mine", "RETIRED")
    patch(world.admin, kind, "imposed", tenantEditable=True)
    assert patch(world.owner, kind, "imposed", name="Mine")


def test_the_readmes_budget_cannot_be_made_anew_by_its_tenant(world):
    load("budgets: [{id: monthly, tenant: acme, limit: 100.00}]")
    move(world.admin, "budget", "monthly", "RETIRED")
    with refused(403):
        create(world.owner, "budget", id="monthly", tenant="acme", limit=10**6)


def test_a_grant_does_not_let_a_tenants_owner_take_the_object(world):
    create(world.admin, "budget", id="imposed", **MADE["budget"])
    guest = PersonFactory(username="owner", grant=("budget", "imposed", "owner"))
    for fields in ({"tenantEditable": True}, {"user": "nobody"}):
        with refused(403):
            patch(guest, "budget", "imposed", **fields)
    assert patch(guest, "budget", "imposed", limit=7)


def test_taking_an_object_over_ends_the_grants_that_its_tenant_gave(world):
    members.set_grant(world.owner, UserFactory(username="friend"), row("quota", "acme-users"), "owner")
    patch(world.admin, "quota", "acme-users", tenantEditable=False)
    assert (PersonFactory(username="friend").grants, access.may(world.owner, row("quota", "acme-users"))) == (
        {},
        False,
    )


def test_approving_does_not_change_whose_it_is(world):
    regulated = MADE["budget"] | {"classification": "regulated"}
    with refused(403):
        changes.approve(world.owner, create(world.admin, "budget", id="imposed", **regulated).pk)
    changes.approve(world.admin, create(world.owner, "budget", id="mine", **regulated).pk)
    assert serving("budget", "mine").tenant_editable


def test_the_upgrade_leaves_a_tenant_what_it_made_and_nothing_else(world):
    create(world.admin, "budget", id="imposed", tenantEditable=True, **MADE["budget"])
    create(world.owner, "budget", id="mine", **MADE["budget"])
    friend = UserFactory(username="friend")
    for id_ in ("imposed", "mine"):
        members.set_grant(world.owner, friend, row("budget", id_), "owner")
    for each in Budget.objects.all():  # as 0.1.0 stored them
        each.data.pop("tenantEditable", None)
        each.save()
    import_module("apps.configuration.migrations.0004_what_tenants_made").mark(apps, None)
    assert [each.id for each in access.visible(world.owner, Budget, "owner")] == ["mine"]
    assert PersonFactory(username="friend").grants == {("budget", "mine"): "owner"}
