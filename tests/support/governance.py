"""Two tenants with something of each kind, and the people around them."""

import io
from contextlib import contextmanager

import pytest
from django.core.management import call_command

from apps.configuration import changes, documents, edits, files, published
from apps.configuration.kinds import KINDS
from apps.kernel.model.problems import Problem
from apps.tenancy.actor import operator
from tests.factories import PersonFactory

WORLD = """
owners: [{id: platform-team}, {id: finance}]
classifications: [{id: regulated, requiresApproval: true}, {id: vital, critical: true}, {id: plain}]
tenants: [{id: acme}, {id: globex}]
resources:
  - {id: shared-api, type: API, owner: platform-team, capacity: {maxConcurrency: 5}, credentialRef: "vault:a"}
  - {id: acme-api, type: API, tenantScope: TENANT, tenant: acme, capacity: {maxConcurrency: 3},
     dependsOn: [shared-api], tenantEditable: true}
  - {id: acme-vault, type: DATABASE, tenantScope: TENANT, tenant: acme, classification: regulated,
     capacity: {maxConcurrency: 2}, tenantEditable: true}
  - {id: globex-api, type: API, tenantScope: TENANT, tenant: globex, tenantEditable: true}
capabilities:
  - {id: check, resources: [{resourceId: shared-api}]}
  - {id: globex-check, resources: [{resourceId: globex-api}], tenantEditable: true}
quotas:
  - {id: acme-users, tenant: acme, user: "*", unit: CONCURRENCY, limit: 3, tenantEditable: true}
  - {id: acme-imposed, tenant: acme, owner: platform-team, limit: 100, period: DAY}
  - {id: globex-checks, capability: globex-check, limit: 10, period: DAY, tenantEditable: true}
budgets:
  - {id: cap, owner: finance, tenant: "*", limit: 100, overrides: {acme: 500, globex: 700}}
"""


class World:
    """`owner` and `teammate` (a viewer) are in acme, and `outsider` owns globex."""

    def __init__(self):
        load(WORLD)
        self.admin = PersonFactory(username="admin", tenant="*", role="admin")
        self.owner = PersonFactory(username="owner", tenant="acme", role="owner")
        self.teammate = PersonFactory(username="teammate", tenant="acme", role="viewer")
        self.outsider = PersonFactory(username="outsider", tenant="globex", role="owner")


def load(text):
    return changes.submit(operator(), files.read(documents.parse(text).data))


def row(kind, id_):
    return KINDS[kind].model.objects.get(id=id_)


def serving(kind, id_):
    """The object as the kernel gets it, or None."""
    objects = getattr(published.load(None).configuration, KINDS[kind].attribute)
    return next((each for each in objects if each.id == id_), None)


def slots(id_):
    return serving("resource", id_).capacity.max_concurrency


def create(actor, kind, /, state="ACTIVE", **fields):
    return changes.submit(actor, [edits.create(KINDS[kind], fields, state=state)])


def patch(actor, kind, id_, /, **fields):
    return changes.submit(actor, [edits.patch(actor, KINDS[kind], id_, fields)])


def set_slots(actor, id_, count):
    return patch(actor, "resource", id_, capacity={"maxConcurrency": count})


def move(actor, kind, id_, state):
    return changes.submit(actor, [edits.move(actor, KINDS[kind], id_, state)])


def command(*arguments):
    printed = io.StringIO()
    call_command(*map(str, arguments), stdout=printed)
    return printed.getvalue()


@contextmanager
def refused(expected, field=None, saying=""):
    """`expected` is the problem's status or its code."""
    with pytest.raises(Problem) as caught:
        yield caught
    assert expected in (caught.value.status, caught.value.code), caught.value
    assert field in (None, caught.value.field), caught.value
    assert saying in caught.value.detail
