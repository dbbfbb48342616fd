"""Retiring a tenant ends its keys and roles, today and where it was retired before the upgrade."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from apps.audit.models import AuditRecord
from apps.configuration import consequences, edits, leaving, previews, rollback
from apps.configuration.kinds import KINDS
from apps.tenancy import identities, members
from apps.tenancy.actor import operator
from tests.factories import KeyFactory, PersonFactory, UserFactory, WebhookFactory
from tests.support.governance import create, move, row


def token(*tenants, by=None):
    return KeyFactory(by=by or operator(), tenants=tenants, role="owner").token


def roles(token):
    actor = identities.of_key(token)
    return actor and actor.roles


@pytest.fixture
def initech(world):
    create(world.admin, "tenant", id="initech")
    create(world.admin, "quota", id="theirs", tenant="initech", limit=1, period="DAY")
    (
        PersonFactory(username="boss", tenant="initech", role="owner"),
        PersonFactory(username="guest", grant=("quota", "theirs", "owner")),
    )
    move(world.admin, "quota", "theirs", "RETIRED")
    return token("initech"), token("initech", "acme"), WebhookFactory(tenant="initech")


def assert_ended(own, wider, webhook):
    webhook.refresh_from_db()
    assert (roles(own), roles(wider), webhook.is_active) == (None, {"acme": "owner"}, False)
    assert (PersonFactory(username="boss").roles, PersonFactory(username="guest").grants) == ({}, {})
    assert PersonFactory(username="owner").roles == {"acme": "owner"}
    ended = AuditRecord.objects.filter(action__in=("revoke", "withdraw", "update"), change_id=None)
    assert set(ended.values_list("kind", flat=True)) == {"key", "member", "quota", "webhook"}


@pytest.mark.parametrize("way_back", ["anew", "rollback"])
def test_nothing_of_a_retired_tenant_opens_a_later_one_with_its_id(world, initech, way_back):
    checked = previews.preview(world.admin, [edits.move(world.admin, KINDS["tenant"], "initech", "RETIRED")])
    assert "ends its keys (2) and its people's roles (1)" in consequences.of(checked.steps)[0]
    retired = move(world.admin, "tenant", "initech", "RETIRED")
    if way_back == "anew":
        create(world.admin, "tenant", id="initech")
    else:
        rollback.roll_back(world.admin, retired.pk)
    assert row("tenant", "initech").serves
    assert_ended(*initech)


@pytest.mark.django_db(transaction=True)
def test_the_upgrade_ends_what_outlived_a_retirement_and_keeps_what_was_rightly_given_since(
    world, initech, monkeypatch
):
    monkeypatch.setattr(leaving, "end_access", lambda *_, **__: None)
    move(world.admin, "tenant", "initech", "RETIRED")
    create(world.admin, "tenant", id="initech")
    smuggled, rightful = token("initech", by=identities.of_key(initech[0])), token("initech")
    newcomer = UserFactory(username="newcomer")
    members.set_role(identities.of_key(rightful), newcomer, "initech", "viewer")

    import_module("apps.configuration.migrations.0002_access_of_retired_tenants").end_access(apps, None)
    with connection.cursor() as cursor:
        cursor.execute(import_module("apps.attention.migrations.0003_webhooks_of_retired_tenants").TURN_OFF)
    assert_ended(*initech)
    assert (roles(smuggled), roles(rightful)) == (None, {"initech": "owner"})
    assert PersonFactory(username="newcomer").roles == {"initech": "viewer"}
