"""Items and webhooks over the API. The sweep and the senders run in this process, a step at a time."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from tests.attention.conftest import desk, listen, live_db, world  # noqa: F401
from tests.console.scene import admit
from tests.factories import BudgetFactory, EventFactory, KeyFactory
from tests.support.governance import set_slots, slots


def caller(role, *tenants):
    token = KeyFactory(role=role, tenants=tenants).token
    client = Client(headers={"Authorization": f"Bearer {token}"})

    def call(method, path, **body):
        path = path if path.startswith("http") else f"/api/v1{path}"
        if method == "get":
            return client.get(path).json()
        return getattr(client, method)(path, body, content_type="application/json").json()

    return call


def test_items_are_listed_worst_first_and_remedied_by_those_who_may(desk):  # noqa: F811
    BudgetFactory(by=desk.world.owner, id="launch", tenant="acme", limit="1")
    desk.spend("acme", "1")
    desk.fail("acme", "acme-vault", 1, "UNKNOWN")
    set_slots(desk.world.owner, "acme-vault", 1)
    desk.sweep()
    reviewer, owner = caller("reviewer", "acme"), caller("owner", "acme")
    first = reviewer("get", "/attention-items?limit=2")
    listed = first["results"] + reviewer("get", first["next"])["results"]
    assert [(each["severity"], each["kind"]) for each in listed] == [
        ("CRITICAL", "BUDGET_EXCEEDED"),
        ("WARNING", "OUTCOME_UNKNOWN"),
        ("INFO", "APPROVAL_PENDING"),
    ]
    assert caller("owner", "globex")("get", "/attention-items")["results"] == []
    budget, unknown, approval = (f"/attention-items/{each['id']}" for each in listed)

    more = {"limit": "5", "until": (timezone.now() + timedelta(hours=1)).isoformat(), "reason": "Launch"}
    assert (reviewer("get", budget)["remedies"], owner("get", budget)["remedies"]) == ([], ["raise"])
    assert reviewer("post", f"{budget}/acknowledge")["status"] == "ACKNOWLEDGED"
    assert reviewer("post", f"{budget}/raise", **more)["status"] == 403
    assert owner("post", f"{budget}/pause")["code"] == "WRONG_REMEDY"
    assert owner("post", f"{budget}/raise", **more)["status"] == "APPLIED"
    assert admit("acme", requirements=[{"resourceId": "shared-api", "cost": "1"}]).decision == "ADMIT"

    assert owner("post", f"{approval}/resolve")["code"] == "NEEDS_AN_ANSWER"
    owner("post", f"{approval}/approve")
    assert slots("acme-vault") == 1
    assert reviewer("post", f"{unknown}/resolve", reason="Estimates will do")["resolvedBy"]

    desk.sweep()
    assert owner("get", "/attention-items?status=OPEN&status=ACKNOWLEDGED")["results"] == []
    assert [(each["action"], each["text"]) for each in owner("get", f"{budget}/history")["results"]] == [
        ("open", ""),
        ("acknowledge", ""),
        ("raise", "Launch"),
        ("close", ""),
    ]


def test_a_webhook_is_narrowed_rotated_switched_off_and_replayed(desk, listen):  # noqa: F811
    admin, listener = caller("admin"), listen()
    made = admin("post", "/webhooks", name="Ledger", url=listener.url)
    path = f"/webhooks/{made['id']}"
    assert "secret" not in admin("patch", path, types=["capacity.QUOTA_WARNING"])
    assert "The nearest is QUOTA_WARNING" in admin("patch", path, types=["QUOTA_WARN"])["detail"]
    rotated = admin("post", f"{path}/rotate")

    admin("patch", path, active=False)
    EventFactory(type="BUDGET_WARNING")
    EventFactory(type="QUOTA_WARNING")
    desk.deliver()
    assert listener.calls == []
    admin("patch", path, active=True)
    desk.deliver()
    [delivery] = admin("get", f"{path}/deliveries?status=DELIVERED")["results"]
    assert admin("post", f"{path}/replay", deliveryId=delivery["id"]) == {"deliveries": 1}
    desk.deliver()
    assert listener.bodies == [delivery["body"]] * 2

    headers, body = listener.calls[0]
    assert Webhook(made["secret"]).verify(body, headers) == Webhook(rotated["secret"]).verify(body, headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(rotated["secret"]).verify(body.replace(b"acme", b"evil"), headers)


def test_a_cursor_that_is_no_place_in_the_list_is_refused_or_past_its_end(desk):  # noqa: F811
    viewer = caller("viewer", "acme")
    assert viewer("get", "/attention-items?cursor=first")["field"] == "cursor"
    assert viewer("get", f"/attention-items?cursor={10**30}") == {"results": [], "next": None}
