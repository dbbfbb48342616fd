from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from apps.configuration import (
    changes,
    consequences,
    disclosure,
    edits,
    previews,
    published,
    raises,
    rollback,
    shapes,
)
from apps.configuration.kinds import KINDS
from apps.configuration.models import RaiseRequest
from apps.tenancy import access
from tests.factories import PersonFactory
from tests.support.governance import create, move, patch, refused, row, serving, set_slots, slots


def wanted(kind="resource", id="acme-api", **fields):
    usual = {"limit": 900, "until": timezone.now() + timedelta(hours=1)}
    usual |= {"field": "maxConcurrency"} if kind == "resource" else {}
    return shapes.read({"kind": kind, "id": id} | usual | fields, raises.Raise)


def give(actor, *target, **fields):
    return changes.submit(actor, [raises.raising(actor, wanted(*target, **fields))])


def running():
    return [(each.id, each.value, each.limit) for each in published.load(None).raises]


@pytest.fixture
def finance(world):
    return PersonFactory(username="finance", grant=("owner", "finance", "owner"))


def test_a_raise_reaches_the_kernel_and_leaves_the_configured_limit_alone(world):
    give(world.owner, limit=8)
    give(world.owner, limit=9)
    assert (running(), slots("acme-api")) == ([("acme-api", None, "8"), ("acme-api", None, "9")], 3)
    changes.submit(world.owner, [raises.ending(world.owner, "resource", "acme-api", "maxConcurrency")])
    assert running() == []


def test_a_preview_holds_the_raises_as_they_would_be(world):
    give(world.owner, "quota", "acme-users")
    given = previews.preview(world.owner, [raises.raising(world.owner, wanted())])
    ended = previews.preview(world.owner, [raises.ending(world.owner, "quota", "acme-users")])
    assert ([each.id for each in given.raises], ended.raises) == (["acme-users", "acme-api"], ())


def test_a_raise_is_over_when_its_time_has_come(world, monkeypatch):
    give(world.owner)
    later = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert disclosure.shown_raises(world.owner, row("resource", "acme-api")) == []


def test_a_raise_goes_with_a_rollback_a_retirement_or_a_higher_limit(world):
    rollback.roll_back(world.owner, give(world.owner).id)
    assert running() == []
    give(world.owner)
    set_slots(world.owner, "acme-api", 1000)
    give(world.owner, "quota", "acme-users")
    move(world.owner, "quota", "acme-users", "RETIRED")
    assert running() == []


@pytest.mark.parametrize(
    ("fields", "at"),
    [
        ({"limit": 3}, "limit"),
        ({"limit": "4.5"}, "limit"),
        ({"field": "dailyLimit"}, "field"),
        ({"value": "acme"}, "value"),
        ({"until": "2020-01-01T00:00:00Z"}, "until"),
        ({"until": "9999-01-01T00:00:00Z"}, "until"),
        ({"until": "2027-01-01T00:00:00"}, "until"),
        ({"kind": "budget", "id": "cap", "value": "nobody"}, "value"),
    ],
)
def test_a_raise_that_raises_nothing_is_refused(world, fields, at):
    with refused(400, at):
        give(world.admin, **fields)


def test_a_raise_needs_the_rights_and_the_approval_of_any_change(world):
    for target in (("resource", "shared-api"), ("quota", "acme-imposed"), ("budget", "cap")):
        with refused(403):
            give(world.owner, *target)
    assert (give(world.owner, id="acme-vault").status, running()) == ("PENDING", [])


def test_a_tenant_asks_and_only_the_limits_owner_answers(world, finance):
    asked = raises.request(world.teammate, "acme", wanted("budget", "cap", value="globex"), reason="audit")
    assert list(access.visible(finance, RaiseRequest)) == [asked]
    for actor, answer in ((world.owner, 403), (world.outsider, 404)):
        with refused(answer):
            raises.grant(actor, asked.id)
    assert raises.grant(finance, asked.id, limit="750.5").status == "GRANTED"
    assert running() == [("cap", "acme", "750.50")]
    assert disclosure.shown_raises(world.outsider, row("budget", "cap")) == []
    assert len(disclosure.shown_raises(world.owner, row("budget", "cap"))) == 1
    with refused("ALREADY_DECIDED"):
        raises.decline(finance, asked.id)


def test_a_raise_for_good_becomes_the_tenants_override(world, finance):
    patch(world.admin, "budget", "cap", overrides={"acme": None})
    asked = raises.request(world.owner, "acme", wanted("budget", "cap", until=None), reason="growth")
    raises.grant(finance, asked.id)
    assert serving("budget", "cap").overrides == {"acme": "900.00", "globex": "700.00"}


def test_a_request_is_made_once_with_a_reason_for_ones_own_tenant(world):
    imposed = wanted("quota", "acme-imposed")
    with refused(400, "reason"):
        raises.request(world.owner, "acme", imposed, reason=" ")
    for tenant in ("acme", "globex"):
        with refused(404):
            raises.request(world.outsider, tenant, imposed, reason="more")
    first = raises.request(world.owner, "acme", imposed, reason="more")
    with refused("ALREADY_REQUESTED"):
        raises.request(world.owner, "acme", imposed, reason="more")
    with refused(403):
        raises.withdraw(world.teammate, first.id)
    raises.withdraw(world.owner, first.id)
    again = raises.request(world.owner, "acme", imposed, reason="more")
    assert (raises.decline(world.admin, again.id, reason="no").answer, running()) == ("no", [])


def test_a_raise_ends_when_its_limit_is_taken_over_or_retired_and_a_rollback_brings_it_back(world):
    give(world.owner, "quota", "acme-users", field="limit")
    patch(world.admin, "quota", "acme-users", limit=4)
    assert running() == [("acme-users", None, "900")]
    imposed = patch(world.admin, "quota", "acme-users", owner="finance")
    assert running() == []
    assert (rollback.may_undo(world.owner, imposed), rollback.may_undo(world.admin, imposed)) == (False, True)
    rollback.roll_back(world.admin, imposed.pk)
    assert running() == [("acme-users", None, "900")]
    move(world.admin, "quota", "acme-users", "RETIRED")
    move(world.admin, "quota", "acme-users", "ACTIVE")
    assert running() == []


@pytest.mark.parametrize("lower", [2, 0])
def test_lowering_a_limit_ends_its_raise_and_the_preview_says_so(world, lower):
    give(world.owner, limit=10)
    edit = edits.patch(world.owner, KINDS["resource"], "acme-api", {"capacity": {"maxConcurrency": lower}})
    warnings = consequences.of(previews.preview(world.owner, [edit]).steps)
    assert warnings == ["This ends the temporary raise of acme-api to 10."]
    changes.submit(world.owner, [edit])
    assert running() == []


def test_a_limit_that_a_rollback_lowers_or_that_is_set_again_ends_its_raise(world):
    higher = set_slots(world.owner, "acme-api", 20)
    give(world.owner, limit=30)
    rollback.roll_back(world.owner, higher.pk)
    assert running() == []
    give(world.owner, limit=30)
    set_slots(world.owner, "acme-api", None), set_slots(world.owner, "acme-api", 4)
    assert running() == []


def test_lowering_one_tenants_limit_ends_only_the_raises_that_lift_it(world):
    for value in ("acme", "globex", None):
        give(world.admin, "budget", "cap", value=value)
    patch(world.admin, "budget", "cap", overrides={"acme": 1})
    assert running() == [("cap", "globex", "900.00")]
    patch(world.admin, "budget", "cap", limit=1)
    assert running() == [("cap", "globex", "900.00")]
    patch(world.admin, "budget", "cap", period="DAY")
    assert running() == []


def test_one_of_several_raises_is_ended_or_rolled_back_alone(world):
    first, *_others = [give(world.owner, limit=each) for each in (8, 5, 6)]
    rollback.roll_back(world.owner, first.pk)
    ending = raises.ending(world.owner, "resource", "acme-api", "maxConcurrency", limit="6.00")
    changes.submit(world.owner, [ending])
    assert running() == [("acme-api", None, "5")]


def test_a_request_keeps_what_was_granted_and_is_declined_with_its_approval(world):
    def ask(id_, **terms):
        asked = raises.request(world.teammate, "acme", wanted(id=id_, **terms), reason="more")
        return raises.grant(world.owner, asked.pk, limit=50)

    def answers():
        return list(
            RaiseRequest.objects.order_by("id").values_list("status", "granted_limit", "granted_until")
        )

    less, for_good, pending = ask("acme-api"), ask("acme-api", until=None), ask("acme-vault")
    assert (less.is_granted_in_part, less.awaits_approval, pending.awaits_approval) == (True, False, True)
    changes.reject(world.admin, pending.change_id, reason="Too much")
    expected = [("GRANTED", "50", less.until), ("GRANTED", "50", for_good.until), ("DECLINED", "", None)]
    assert answers() == expected

    RaiseRequest.objects.update(status="GRANTED", granted_limit="", granted_until=None)  # as 0.1.0 left them
    import_module("apps.configuration.migrations.0003_granted_terms").read_from_changes(apps, None)
    assert answers() == expected


def test_a_tenant_asks_for_and_sees_only_its_own_users_counters(world):
    create(world.admin, "budget", id="each", tenant="*", user="*", limit=1, overrides={"globex/*": 2})
    for value in (None, "acme/ana"):
        asked = raises.request(world.owner, "acme", wanted("budget", "each", value=value), reason="more")
        raises.grant(world.admin, asked.pk)
    assert running() == [("each", "acme/*", "900.00"), ("each", "acme/ana", "900.00")]
    assert disclosure.shown_raises(world.outsider, row("budget", "each")) == []
    assert disclosure.shown(world.owner, row("budget", "each")).overrides == {}
    patch(world.admin, "budget", "each", overrides={"acme/bo": 0})
    assert running() == [("each", "acme/ana", "900.00")]
    for name in ("ana", "*/ana", "acme/", "nobody/ana"):
        with refused(400, "value"):
            give(world.admin, "budget", "each", value=name)
        with refused(400):
            patch(world.admin, "budget", "each", overrides={name: 5})
