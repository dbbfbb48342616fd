"""Receivers here are never sent anything: this stack runs no Celery worker."""

from datetime import UTC, datetime, timedelta

from apps.attention.causes import governance, unconfirmed_charges, unknown_outcomes
from apps.attention.findings import Draft
from apps.configuration.kinds import KINDS
from tests.api.access_rules import ADMIN, OWNERS, READERS, Attempt, made, own_list
from tests.api.access_rules.raises import open_request
from tests.api.company import fresh
from tests.factories import ItemFactory, OutageFactory

ADDRESS = "https://hooks.invalid/capacity"


def lengthen_ids(c, table):
    """The test swaps an id wherever it stands in a text, so it must not be a digit or two."""
    c.stack.sql(f"SELECT setval('{table}_id_seq', greatest(nextval('{table}_id_seq'), 77000000))")


def reported(c, find):
    lengthen_ids(c, "attention_item")
    with c.stack.orm():
        return ItemFactory(finding=find()).pk


def item(c, why="circuit", drafts=False):
    resource = made(c, KINDS["resource"])
    draft = Draft("resource", resource, {"name": "Renamed"}) if drafts else None
    lengthen_ids(c, "attention_item")
    with c.stack.orm():
        return OutageFactory(object_id=resource, tenant=c.tenant, why=why, draft=draft).pk


def unknown(c):
    answer = c.planner.admit(made(c, KINDS["resource"]))
    c.planner.act(answer, "complete", outcome="UNKNOWN")
    id_ = reported(c, lambda: unknown_outcomes.finding_for(c.tenant, 10**9))
    return Attempt(OWNERS, id_, {"admissionId": answer["admissionId"]})


def unconfirmed(c, _kind):
    resource = made(c, KINDS["resource"])
    c.admin.create("quotas", tenant=c.tenant, resource=resource, limit=1, period="DAY")
    c.planner.post("/usage", {"resourceId": resource, "quantity": 10**6, "reason": "Bill"})
    return Attempt(ADMIN, reported(c, lambda: unconfirmed_charges.finding_for(c.tenant)))


def asked(c, _kind):
    open_request(c)
    return Attempt(OWNERS, reported(c, lambda: max(governance.open_requests(), key=lambda each: each.since)))


def working(body=None, **how):
    return lambda c, _: Attempt(OWNERS, item(c, **how), body)


def working_many(**body):
    def attempt(c, _kind):
        id_ = item(c)
        return Attempt(OWNERS, body={"ids": [id_], **body}, names=str(id_))

    return attempt


def on_webhook(body=None):
    return lambda c, _: Attempt(OWNERS, c.admin.post("/webhooks", webhook(c))["id"], body)


def listing(c, _kind):
    item(c)
    return Attempt(f"{READERS} outsider")


def on_channel(body=None):
    return lambda c, _: Attempt(ADMIN, c.admin.post("/channels", channel(c))["id"], body)


def webhook(c):
    lengthen_ids(c, "attention_receiver")
    for old in c.admin.ids(f"/webhooks?tenant={c.tenant}")[10:]:
        c.admin.delete(f"/webhooks/{old}")
    return {"name": fresh("hook"), "url": ADDRESS, "tenant": c.tenant}


def channel(c):
    lengthen_ids(c, "attention_receiver")
    return {"name": fresh("chat"), "url": "jsons://chat.invalid/room"}


_BODIES = {
    "retrieve": None,
    "partial_update": {"name": "Renamed"},
    "destroy": None,
    "test": None,
    "replay": None,
    "deliveries": None,
}

RULES = {
    "Events.list": own_list(READERS),
    "Items.list": listing,
    "Items.retrieve": lambda c, _: Attempt(READERS, item(c)),
    "Items.history": lambda c, _: Attempt(READERS, item(c)),
    "Items.acknowledge": working(),
    "Items.assign": working(),
    "Items.snooze": working({"until": (datetime.now(UTC) + timedelta(days=1)).isoformat()}),
    "Items.comment": working({"text": "Looking"}),
    "Items.resolve": working(),
    "ManyAtOnce.acknowledge": working_many(),
    "ManyAtOnce.assign": working_many(),
    "ManyAtOnce.snooze": working_many(until=(datetime.now(UTC) + timedelta(days=1)).isoformat()),
    "ManyAtOnce.resolve": working_many(),
    "Remedies.raise_": working({"limit": "9"}),
    "Remedies.fail_over": lambda c, _: Attempt(OWNERS, item(c), {"pool": made(c, KINDS["pool"])}),
    "Remedies.accept": working(drafts=True),
    "Remedies.pause": working(),
    "Remedies.resume": working(why="heartbeat"),
    "Remedies.close_circuit": working(),
    "Remedies.reconcile": lambda c, _: unknown(c),
    "Remedies.confirm": unconfirmed,
    "Remedies.approve": asked,
    "Remedies.decline": asked,
    "Webhooks.list": own_list(OWNERS),
    "Webhooks.create": lambda c, _: Attempt(OWNERS, body=webhook(c), names=c.tenant),
    "Webhooks.rotate": on_webhook(),
    "Channels.list": lambda c, _: Attempt(ADMIN, shared=True),
    "Channels.create": lambda c, _: Attempt(ADMIN, body=channel(c), shared=True),
    **{f"Webhooks.{verb}": on_webhook(body) for verb, body in _BODIES.items()},
    **{f"Channels.{verb}": on_channel(body) for verb, body in _BODIES.items()},
}
