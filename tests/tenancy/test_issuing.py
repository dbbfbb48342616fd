from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from apps.audit import revision
from apps.audit.models import AuditRecord
from apps.kernel.model.bound_keys import Binding
from apps.tenancy import identities, issuing, keys
from apps.tenancy.issuing import KeyTerms
from apps.tenancy.models import ApiKey
from tests.factories import KeyHolderFactory
from tests.support.governance import command, refused


def access_of(token):
    return keys.find([keys.digest(token)]).get(keys.digest(token))


def test_the_command_prints_only_the_key_which_is_stored_nowhere(world):
    [token] = command("key", "create", "--tenant", "acme", "--resource", "shared-api").splitlines()
    found = access_of(token)
    assert (found.role, found.tenants, found.max_priority) == ("planner", {"acme"}, "HIGH")
    assert (found.resources, found.capabilities, found.expires_at_ms) == ({"shared-api"}, None, None)
    stored = f"{list(ApiKey.objects.values())}{list(AuditRecord.objects.values())}{command('key', 'list')}"
    assert token[-20:] not in stored
    assert access_of(token + "x") is None


@pytest.mark.parametrize(
    "options", [("--tenant", "*"), ("--role", "viewer"), ("--tenant", "acme", "--tenant", "*")]
)
def test_a_key_can_span_all_tenants(world, options):
    assert access_of(command("key", "create", *options).strip()).tenants is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "needs a tenant"),
        (("--tenant", "acme", "--label", "apollo"), "NAME=VALUE"),
        (("--tenant", "acme", "--label", "a=1", "--label", "a=2"), "twice"),
        (("--tenant", "acme", "--user", ""), "user"),
        (("--tenant", "acmee"), "no tenant 'acmee'"),
        (("--tenant", "acme", "--capability", "x"), "no capability 'x'"),
        (("--role", "owner", "--resource", "shared-api"), "Only a planner"),
        (("--role", "admin", "--expires-at", "2099-01-01T00:00:00"), "zone"),
        (("--role", "admin", "--expires-at", "2020-01-01T00:00:00Z"), "future"),
    ],
)
def test_terms_that_make_no_sense_are_refused(world, options, words):
    with pytest.raises(CommandError, match=words):
        command("key", "create", *options)
    assert not ApiKey.objects.exists()


@pytest.mark.parametrize(
    ("terms", "answer"),
    [
        ({"tenants": ("*",)}, 403),
        ({"role": "viewer"}, 403),
        ({"role": "admin", "tenants": ("acme",)}, 403),
        ({"tenants": ("acme",), "max_priority": "CRITICAL"}, 403),
        ({"tenants": ("acme", "globex")}, 400),
        ({"tenants": ("acme",), "resources": ("globex-api",)}, 400),
    ],
)
def test_an_owner_issues_no_more_than_it_holds(world, terms, answer):
    with refused(answer):
        KeyHolderFactory(by=world.owner, **terms)


def test_a_viewer_or_planner_issues_nothing(world):
    for actor in (world.teammate, KeyHolderFactory(by=world.owner, tenants=("acme",))):
        with refused(403):
            KeyHolderFactory(by=actor, tenants=("acme",))


def test_a_key_cannot_outlive_or_outrank_the_key_that_issues_or_rotates_it(world):
    soon = timezone.now() + timedelta(hours=1)
    parent = KeyHolderFactory(by=world.owner, role="owner", tenants=("acme",), expires_at=soon)
    assert KeyHolderFactory(by=parent, tenants=("acme",)).expires_at == soon
    lasting, _ = issuing.create(world.owner, KeyTerms(tenants=("acme",)))
    urgent, _ = issuing.create(world.admin, KeyTerms(tenants=("acme",), max_priority="CRITICAL"))
    for actor, key in ((parent, lasting), (world.owner, urgent)):
        with refused(403):
            issuing.rotate(actor, key.id)


def test_both_keys_work_during_the_overlap_and_then_only_the_new(world):
    key, old = issuing.create(world.owner, KeyTerms(tenants=("acme",), capabilities=("check",)))
    new = command("key", "rotate", key.id, "--overlap-minutes", "5").strip()
    assert access_of(old).expires_at_ms == pytest.approx(
        timezone.now().timestamp() * 1000 + 300_000, abs=60_000
    )
    assert (access_of(new).capabilities, access_of(new).expires_at_ms) == ({"check"}, None)
    assert revision.current() == 2
    with refused("KEY_ENDED"):
        issuing.rotate(world.owner, key.id)
    _, newest = issuing.rotate(world.owner, new.split("_")[1], overlap=timedelta(0))
    assert (access_of(new), identities.of_key(new)) == (None, None)
    assert access_of(newest)


def test_revoking_ends_a_key_at_once_and_moves_the_revision(world):
    key, token = issuing.create(world.owner, KeyTerms(tenants=("acme",)))
    for actor in (world.teammate, world.outsider):
        with refused(404):
            issuing.revoke(actor, key.id)
    keys.note_use([key.actor_id])
    assert (bool(ApiKey.objects.get().last_used_at), revision.current()) == (True, 1)
    command("key", "revoke", token, "--reason", "leaked")
    assert (access_of(token), identities.of_key(token), revision.current()) == (None, None, 2)
    assert (AuditRecord.objects.first().action, AuditRecord.objects.first().reason) == ("revoke", "leaked")


def test_the_command_binds_a_key(world):
    bound = ("--user", "ana", "--agent", "coder", "--label", "project=apollo", "--label", "sum=1+1=2")
    token = command("key", "create", "--tenant", "acme", *bound).strip()
    assert access_of(token).binding == Binding("ana", "coder", (("project", "apollo"), ("sum", "1+1=2")))
    assert "user=ana agent=coder label." in command("key", "list")


def test_a_rotated_key_lives_as_long_again_but_a_key_cannot_prolong_itself(world):
    now = timezone.now()
    terms = KeyTerms(role="owner", tenants=("acme",), expires_at=now + timedelta(hours=1))
    (first, _), (second, token) = (issuing.create(world.owner, terms) for _ in range(2))
    type(first).objects.update(created_at=terms.expires_at - timedelta(days=90))
    assert issuing.rotate(identities.of_key(token), second.id)[0].expires_at == terms.expires_at
    renewed, _ = issuing.rotate(world.owner, first.id)
    assert abs(renewed.expires_at - now - timedelta(days=90)) < timedelta(minutes=1)
