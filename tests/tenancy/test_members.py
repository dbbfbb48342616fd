import pytest
from django.contrib.auth.models import User

from apps.audit.models import AuditRecord
from apps.tenancy import accounts, members
from tests.factories import PersonFactory
from tests.support.governance import refused, row


@pytest.fixture
def newcomer(world):
    return accounts.create(world.admin, "newcomer", password="a long enough phrase")


def test_an_owner_gives_and_takes_a_role_on_the_record(world, newcomer):
    members.set_role(world.owner, newcomer, "acme", "reviewer")
    assert PersonFactory(username="newcomer").roles == {"acme": "reviewer"}
    members.set_role(world.owner, newcomer, "acme", None, reason="left")
    assert PersonFactory(username="newcomer").roles == {}
    record = AuditRecord.objects.first()
    assert (record.before, record.after, record.tenant) == (
        {"user": "newcomer", "role": "reviewer"},
        None,
        "acme",
    )


@pytest.mark.parametrize(
    ("tenant", "role", "answer"), [("acme", "admin", 403), ("*", "viewer", 403), ("globex", "viewer", 404)]
)
def test_nobody_gives_more_than_they_hold(world, newcomer, tenant, role, answer):
    with refused(answer):
        members.set_role(world.owner, newcomer, tenant, role)


def test_a_viewer_gives_nothing_and_an_owner_cannot_remove_an_admin(world, newcomer):
    with refused(403):
        members.set_role(world.teammate, newcomer, "acme", "viewer")
    members.set_role(world.admin, newcomer, "acme", "admin")
    with refused(403):
        members.set_role(world.owner, newcomer, "acme", None)


def test_only_an_objects_editor_shares_it(world, newcomer):
    own = row("resource", "acme-api")
    for actor, target, answer in (
        (world.teammate, own, 403),
        (world.outsider, own, 404),
        (world.owner, row("resource", "shared-api"), 403),
        (world.owner, row("quota", "acme-imposed"), 403),
        (world.owner, row("owner", "finance"), 403),
        (world.admin, row("tenant", "acme"), 400),
    ):
        with refused(answer):
            members.set_grant(actor, newcomer, target, "viewer")
    for role in ("owner", "viewer"):
        members.set_grant(world.owner, newcomer, own, role)
        assert members.grants_on(world.owner, own) == [(newcomer, role)]
    members.set_grant(world.owner, newcomer, own, None)
    assert PersonFactory(username="newcomer").grants == {}


def test_nobody_keeps_a_way_back_in_by_granting_to_themselves(world):
    with refused(403):
        members.set_grant(
            world.owner, User.objects.get(username="owner"), row("resource", "acme-api"), "owner"
        )


def test_only_a_platform_admin_touches_accounts(world, newcomer):
    for attempt in (
        lambda: accounts.create(world.owner, "puppet"),
        lambda: accounts.set_password(world.owner, newcomer, "another long phrase"),
        lambda: accounts.set_active(world.owner, newcomer, False),
    ):
        with refused(403):
            attempt()
    accounts.set_password(PersonFactory(username="newcomer"), newcomer, "another long phrase")
    assert User.objects.get(username="newcomer").check_password("another long phrase")
    assert "phrase" not in str(list(AuditRecord.objects.values()))


@pytest.mark.parametrize(
    ("fields", "at"),
    [
        ({"username": "owner"}, "username"),
        ({"username": "a\0"}, "username"),
        ({"username": "b", "password": "1"}, "password"),
    ],
)
def test_a_bad_account_names_its_field(world, fields, at):
    with refused(400, at):
        accounts.create(world.admin, **fields)


def test_a_deactivated_account_holds_nothing(world):
    accounts.set_active(world.admin, User.objects.get(username="owner"), False)
    assert not PersonFactory(username="owner").holds_anywhere("planner")
    with refused(409):
        accounts.set_active(world.admin, User.objects.get(username="admin"), False)
