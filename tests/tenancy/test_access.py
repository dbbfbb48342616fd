import pytest
from django.contrib.auth.models import AnonymousUser, Group, User
from guardian.shortcuts import assign_perm

from apps.audit.models import AuditRecord, Event
from apps.configuration.kinds import KINDS
from apps.configuration.models import Change, ChangeItem, RaiseRequest, Resource
from apps.tenancy import access, identities
from apps.tenancy.models import ApiKey, Member
from tests.factories import KeyHolderFactory, PersonFactory
from tests.support.governance import create, refused, row, set_slots

VOCABULARY = {"platform-team", "finance", "regulated", "vital", "plain"}
SHARED = VOCABULARY | {"shared-api", "check", "cap"}
ACME = {"acme", "acme-api", "acme-vault", "acme-users", "acme-imposed"}


def objects(actor, role="viewer"):
    return {each.id for kind in KINDS.values() for each in access.visible(actor, kind.model, role)}


def test_each_person_sees_their_own_and_the_shared_and_edits_less(world):
    create(world.admin, "resource", "DRAFT", id="unannounced", type="API")
    assert objects(world.owner) == objects(world.teammate) == SHARED | ACME
    assert objects(world.outsider) == SHARED | {"globex", "globex-api", "globex-check", "globex-checks"}
    assert objects(world.owner, "owner") == {"acme-api", "acme-vault", "acme-users"}
    assert objects(world.teammate, "owner") == set()


def test_a_role_in_one_tenant_gives_nothing_in_another(world):
    both = PersonFactory(username="teammate", tenant="globex", role="owner")
    assert objects(both, "owner") == objects(world.outsider, "owner")
    assert objects(both) == objects(world.outsider) | ACME


def test_a_planner_uses_what_it_cannot_list(world):
    planner = KeyHolderFactory(by=world.owner, tenants=("acme",))
    assert (objects(planner), objects(planner, "planner")) == (set(), SHARED | ACME)


def test_a_grant_covers_one_object_and_a_team_all_that_it_owns(world):
    assert objects(
        PersonFactory(username="guest", grant=("resource", "globex-api", "viewer"))
    ) == VOCABULARY | {"globex-api"}
    assert objects(PersonFactory(username="guest"), "owner") == set()
    team = PersonFactory(username="team", grant=("owner", "platform-team", "owner"))
    assert objects(team, "owner") == {"platform-team", "shared-api", "acme-imposed"}
    history = access.visible(team, AuditRecord).values_list("object_id", flat=True)
    assert set(history) == objects(team, "owner")


def test_a_groups_grant_reaches_its_members(world):
    group = Group.objects.create(name="on-call")
    assign_perm("change_resource", group, row("resource", "globex-api"))
    User.objects.get(username="teammate").groups.add(group)
    assert objects(PersonFactory(username="teammate"), "owner") == {"globex-api"}


def test_nobody_without_a_role_sees_any_row(world):
    KeyHolderFactory(by=world.admin, role="admin")
    set_slots(world.owner, "acme-api", 1)
    for nobody in (identities.of_user(AnonymousUser()), PersonFactory(username="newcomer")):
        assert objects(nobody, "planner") == set()
        for model in (AuditRecord, Event, Change, ChangeItem, RaiseRequest, ApiKey, Member, User):
            assert not access.visible(nobody, model), model


def test_records_people_and_keys_stay_within_the_tenant(world):
    KeyHolderFactory(by=world.admin, tenants=("acme", "globex"))
    own = KeyHolderFactory(by=world.owner, tenants=("acme",))
    change = set_slots(world.owner, "acme-api", 1)
    set_slots(world.outsider, "globex-api", 1)
    for model in (AuditRecord, Event, ChangeItem, Member):
        assert set(access.visible(world.owner, model).values_list("tenant", flat=True)) == {"acme"}
    assert list(access.visible(world.teammate, Change)) == [change]
    assert [key.actor_id for key in access.visible(world.owner, ApiKey)] == [own.id]
    assert {user.username for user in access.visible(world.owner, User)} == {"owner", "teammate"}
    assert not access.visible(world.teammate, ApiKey)


@pytest.mark.parametrize("model", [Resource, Change])
@pytest.mark.parametrize("pk", ["globex-api", "a\0b", "\ud800", "9" * 30, ""], ids=ascii)
def test_any_id_that_is_not_ones_own_is_not_found(world, model, pk):
    with refused(404):
        access.get(world.owner, model, pk)
