"""The ways in which a tenant might reach past what is its own."""

import pytest

from apps.configuration import changes, disclosure, edits, previews
from apps.configuration.kinds import KINDS
from apps.configuration.models import Change, Resource
from apps.configuration.steps import Edit
from apps.tenancy import access
from tests.factories import KeyHolderFactory, PersonFactory
from tests.support.governance import (
    create,
    load,
    move,
    patch,
    refused,
    row,
    serving,
    set_slots,
    slots,
)

ACMES = {"type": "API", "tenantScope": "TENANT", "tenant": "acme"}


def test_the_owner_edits_the_teammate_reads_and_the_outsider_finds_nothing(world):
    with refused(403):
        set_slots(world.teammate, "acme-api", 9)
    with refused(404, saying="There is no resource 'acme-api'"):
        set_slots(world.outsider, "acme-api", 9)
    assert slots("acme-api") == 3
    set_slots(world.owner, "acme-api", 9)
    assert slots("acme-api") == 9


@pytest.mark.parametrize(
    ("kind", "id_", "fields"),
    [
        ("resource", "shared-api", {"capacity": {"maxConcurrency": 500}}),
        ("quota", "acme-imposed", {"limit": 10**6}),
        ("quota", "acme-imposed", {"enforcement": "OBSERVE"}),
        ("quota", "acme-imposed", {"owner": None}),
        ("budget", "cap", {"overrides": {"acme": 10**6}}),
        ("tenant", "acme", {"weight": 1000}),
        ("capability", "check", {"priority": "CRITICAL"}),
        ("classification", "regulated", {"requiresApproval": False}),
        ("owner", "finance", {"name": "Mine"}),
    ],
)
def test_a_tenant_cannot_edit_or_retire_what_others_govern(world, kind, id_, fields):
    direct = edits.patch(world.admin, KINDS[kind], id_, fields)
    for actor in (world.owner, KeyHolderFactory(by=world.owner, role="owner", tenants=("acme",))):
        with refused(403):
            changes.submit(actor, [direct])
        with refused(403):
            move(actor, kind, id_, "RETIRED")
    assert row(kind, id_).version == 1


def test_a_tenant_sets_limits_for_itself_only(world):
    create(world.owner, "quota", id="mine", tenant="acme", resource="shared-api", limit=1, period="DAY")
    create(world.owner, "quota", id="on-my-api", resource="acme-api", limit=1, period="DAY")
    for selectors in (
        {},
        {"tenant": "*"},
        {"resource": "shared-api"},
        {"tenant": "acme", "owner": "finance"},
    ):
        with refused(403):
            create(world.owner, "quota", id="q", limit=0, period="DAY", **selectors)
    with refused(403):
        patch(world.owner, "quota", "mine", tenant=None)
    with refused(403):
        patch(world.owner, "resource", "acme-api", tenantScope="GLOBAL", tenant=None)


@pytest.mark.parametrize("state", ["ACTIVE", "DRAFT"])
@pytest.mark.parametrize(
    ("kind", "hidden", "fields"),
    [
        ("resource", "globex-api", lambda id_: ACMES | {"dependsOn": [id_]}),
        ("resource", "globex", lambda id_: ACMES | {"tenant": id_}),
        ("capability", "globex-api", lambda id_: {"resources": [{"resourceId": id_, "resourceType": "LLM"}]}),
        ("budget", "globex-api", lambda id_: {"limit": 0, "resource": id_}),
        ("budget", "globex-check", lambda id_: {"limit": 0, "tenant": "acme", "capability": id_}),
        ("budget", "globex", lambda id_: {"limit": 0, "tenant": id_}),
        (
            "budget",
            "globex",
            lambda id_: {"limit": 0, "resource": "acme-api", "tenant": "*", "overrides": {id_: 1}},
        ),
    ],
)
def test_naming_another_tenants_object_answers_like_naming_nothing(world, kind, hidden, fields, state):
    answers = []
    for id_ in (hidden, "nothing"):
        with refused(400) as caught:
            create(world.owner, kind, state, id="probe", **fields(id_))
        answers.append(str(caught.value).replace(id_, "?"))
    assert answers[0] == answers[1]


def test_a_guess_at_another_tenants_object_is_not_confirmed(world):
    right = row("resource", "globex-api").entity
    with refused("ID_TAKEN"):
        previews.preview(world.owner, [Edit(KINDS["resource"], right.id, right)])
    move(world.admin, "quota", "globex-checks", "RETIRED")
    with refused("ID_TAKEN"):
        create(world.owner, "quota", id="globex-checks", tenant="acme", limit=1, period="DAY")


def test_a_tenant_cannot_shed_a_shared_dependency_at_once_or_through_a_draft(world):
    with refused(403, "dependsOn"):
        patch(world.owner, "resource", "acme-api", dependsOn=[])
    move(world.owner, "resource", "acme-api", "RETIRED")
    for state in ("ACTIVE", "DRAFT"):
        with refused(403, "dependsOn"):
            create(world.owner, "resource", state, id="acme-api", **ACMES)


def test_a_tenant_cannot_shed_a_shared_dependency_further_up_the_chain(world):
    create(world.owner, "resource", id="agent", dependsOn=["acme-api"], **ACMES)
    with refused(403, "dependsOn", saying="shared-api"):
        patch(world.owner, "resource", "agent", dependsOn=[])
    patch(world.owner, "resource", "agent", dependsOn=["shared-api"])


def test_a_tenant_cannot_retire_a_resource_from_under_an_imposed_limit(world):
    patch(world.admin, "quota", "acme-imposed", resource="acme-api")
    with refused(400, saying="quota 'acme-imposed'"):
        move(world.owner, "resource", "acme-api", "RETIRED")


def test_a_conflict_with_a_hidden_object_does_not_name_it(world):
    team = PersonFactory(username="team", grant=("owner", "platform-team", "owner"))
    with refused(400, saying="cannot see") as caught:
        move(team, "resource", "shared-api", "RETIRED")
    assert "acme" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "resource: {id: r, type: API, dependsOn: [acme-api]}",
        "capabilities: [{id: c, resources: [{resourceId: acme-api}, {resourceId: globex-api}]}]",
        "pools: [{id: p, resources: [acme-api, globex-api]}]",
        "pools: [{id: p, resources: [acme-api]}]\nresource: {id: r, type: API, fallback: {pool: p}}",
        "quotas: [{id: q, tenant: acme, resource: globex-api, limit: 1, period: DAY}]",
        "resource: {id: shared-api, type: API, tenantScope: TENANT, tenant: globex}",
    ],
)
def test_not_even_the_operator_ties_one_tenant_to_anothers_resource(world, text):
    with refused(400, saying="belongs to one tenant"):
        load(text)


def test_what_names_a_resource_follows_it_to_another_tenant(world):
    change = patch(world.admin, "resource", "globex-api", tenant="acme")
    assert (row("capability", "globex-check").tenant, row("quota", "globex-checks").tenant) == (
        "acme",
        "acme",
    )
    assert not access.may(world.outsider, row("quota", "globex-checks"), "viewer")
    assert not access.may(world.owner, change, "viewer")


def test_a_team_edits_what_it_owns_but_cannot_aim_it_elsewhere(world):
    team = PersonFactory(username="team", grant=("owner", "platform-team", "owner"))
    set_slots(team, "shared-api", 8)
    patch(team, "quota", "acme-imposed", limit=200)
    assert (slots("shared-api"), serving("quota", "acme-imposed").limit) == (8, 200)
    for fields in ({"tenant": "*"}, {"owner": "finance"}, {"user": "*"}):
        with refused(403):
            patch(team, "quota", "acme-imposed", **fields)
    with refused(404):
        patch(team, "budget", "cap", limit=1)


def test_a_grant_on_one_object_cannot_carry_it_to_the_holders_tenant(world):
    guest = PersonFactory(username="outsider", grant=("resource", "acme-api", "owner"))
    set_slots(guest, "acme-api", 4)
    with refused(403):
        patch(guest, "resource", "acme-api", tenant="globex")
    assert (slots("acme-api"), row("resource", "acme-api").tenant) == (4, "acme")


def test_a_grant_ends_when_its_object_changes_hands(world):
    for kind, id_, fields in (
        ("quota", "acme-users", {"owner": "finance"}),
        ("resource", "globex-api", {"tenant": "acme"}),
    ):
        assert PersonFactory(username="guest", grant=(kind, id_, "owner")).grants
        patch(world.admin, kind, id_, **fields)
        assert PersonFactory(username="guest").grants == {}


def test_a_tenant_cannot_reprice_a_resource_that_a_team_runs_for_it(world):
    patch(world.admin, "resource", "acme-api", owner="platform-team", cost={"perRequest": 1})
    for field in ("cost", "owner"):
        with refused(403, field):
            patch(world.owner, "resource", "acme-api", **{field: None})
    assert set_slots(world.owner, "acme-api", 1)


def test_only_the_platform_gives_a_resource_an_upstream(world):
    with refused(403, "upstream"):
        create(world.owner, "resource", id="free-gpt", upstream={"id": "openai"}, **ACMES)
    with refused(403, "upstream"):
        patch(world.owner, "resource", "acme-api", upstream={"id": "openai"})
    patch(world.admin, "resource", "shared-api", upstream={"id": "openai", "model": "small"})
    team = PersonFactory(username="engineer", grant=("owner", "platform-team", "owner"))
    with refused(403, "upstream"):
        patch(team, "resource", "shared-api", upstream={"model": "large"})


def test_a_tenant_changes_a_resource_with_an_upstream_only_as_the_team_that_owns_it(world):
    patch(world.admin, "resource", "acme-api", upstream={"id": "openai"}, cost={"perRequest": 1})
    for fields in ({"cost": None}, {"capacity": {"maxConcurrency": 9}}, {"enforcement": "OBSERVE"}):
        with refused(403, saying="has an upstream"):
            patch(world.owner, "resource", "acme-api", **fields)
    patch(world.admin, "resource", "acme-api", owner="finance")
    set_slots(PersonFactory(username="owner", grant=("owner", "finance", "owner")), "acme-api", 9)
    assert slots("acme-api") == 9


def test_a_grant_on_a_shared_resource_covers_its_price(world):
    patch(
        PersonFactory(username="guest", grant=("resource", "shared-api", "owner")),
        "resource",
        "shared-api",
        cost={"perRequest": 2},
    )
    assert serving("resource", "shared-api").cost.per_request == "2.00"


def test_a_tenant_cannot_exempt_its_work_from_shedding(world):
    with refused(403, "protected"):
        patch(world.outsider, "capability", "globex-check", protected=True)
    with refused(403):
        create(world.outsider, "sheddingpolicy", id="default", protectionAtPercent=100)
    patch(world.admin, "capability", "globex-check", protected=True)
    assert patch(world.outsider, "capability", "globex-check", name="Audit")
    with refused(403, "protected"):
        wider = [{"resourceId": "globex-api"}, {"resourceId": "shared-api"}]
        patch(world.outsider, "capability", "globex-check", resources=wider)
    with refused(403, "protected"):
        patch(world.outsider, "capability", "globex-check", approvedStandIns=["shared-api"])


def test_a_pool_with_a_tenants_resource_is_that_tenants(world):
    create(world.owner, "pool", id="p", resources=["shared-api", "acme-api"])
    assert not access.may(world.outsider, row("pool", "p"), "viewer")
    create(world.owner, "capability", id="c", resources=[{"poolId": "p", "resourceType": "API"}])
    with refused(400, saying="capability 'c'"):
        patch(world.owner, "resource", "acme-api", type="LLM")


def test_a_planner_or_viewer_creates_nothing(world):
    for actor in (world.teammate, KeyHolderFactory(by=world.owner, tenants=("acme",))):
        with refused(403):
            create(actor, "resource", "DRAFT", id="new", **ACMES)


def test_only_an_admin_edits_classifications_and_settings(world):
    everywhere = PersonFactory(username="wide", tenant="*", role="owner")
    with refused(403):
        patch(everywhere, "classification", "plain", critical=True)
    with refused(403):
        changes.submit(everywhere, [edits.patch_settings({"timeZone": "Asia/Tokyo"})])
    assert changes.submit(world.admin, [edits.patch_settings({"timeZone": "Asia/Tokyo"})])


def test_a_shared_object_keeps_its_credential_history_and_other_overrides_from_a_tenant(world):
    shared, cap = row("resource", "shared-api"), row("budget", "cap")
    assert disclosure.shown(world.owner, shared).credential_ref is None
    assert disclosure.shown(world.owner, cap).overrides == {"acme": "500.00"}
    assert not disclosure.history(world.owner, cap)
    assert not access.visible(world.owner, Change)
    assert disclosure.shown(world.admin, shared).credential_ref == "vault:a"
    assert disclosure.history(world.admin, cap).count() == 1
    assert not access.visible(KeyHolderFactory(by=world.owner, tenants=("acme",)), Resource)
