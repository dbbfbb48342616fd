"""The web process, Celery and Chromium together."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect
from redis import Redis
from standardwebhooks import Webhook

from tests.console.pages.plans.planning import on
from tests.console.test_in_a_browser import PASSWORD, press, sign_in  # noqa: F401
from tests.factories import BudgetFactory
from tests.support.governance import World
from tests.support.http import read_reply
from tests.support.stack import kill
from tests.support.waiting import eventually

MARKUP = "<img src=x> @everyone"


@pytest.fixture(scope="module")
def stack(stacks):
    with stacks(web=0) as stack:
        with stack.orm():
            world = World()
            BudgetFactory(by=world.owner, id="launch", tenant="acme", limit="10")
            for user in User.objects.all():
                user.set_password(PASSWORD)
                user.save()
        stack.start_celery(queues=("turns", "deliveries"))
        stack.start_web()
        stack.admin = stack.caller(stack.key(role="admin"))
        yield stack
        assert "Traceback" not in stack.log()


def test_an_owner_raises_a_budget_from_its_item_and_work_goes_on(stack, sign_in):  # noqa: F811
    planner = stack.caller(stack.key("acme"))

    def ask(cost):
        return planner.admit(requirements=[{"resourceId": "shared-api", "cost": cost}], userId=MARKUP)

    owner, outsider = sign_in(stack, "owner"), sign_in(stack, "outsider")
    owner.goto("/admin/attention/")
    expect(owner.locator("#live")).to_contain_text("Nothing needs a person")
    for _ in range(9):
        planner.act(ask("0.95"), "complete")
    expect(owner.locator("#live tbody tr")).to_have_text([re.compile("Budget launch has passed 80%")])
    assert ask("2")["reason"] == "BUDGET_EXCEEDED"

    owner.click("#live tbody a")
    expect(owner.locator("#live")).to_contain_text("$8.55 of $10.00")
    address = owner.url
    for path in ("/admin/", "/admin/attention/"):
        assert "launch" not in outsider.request.get(path).text()
    assert outsider.request.get(address).status == 404

    owner.get_by_label("Comment, or reason").fill(MARKUP)
    press(owner, "Comment", "Raise for a while")
    owner.get_by_label("New limit").fill("20")
    press(owner, "Preview")
    owner.get_by_label("Reason").fill("Launch week")
    press(owner, "Save")
    assert ask("2")["decision"] == "ADMIT"
    expect(owner.locator("#live")).to_contain_text("Closed: its cause has ended.")
    expect(owner.locator("#live")).to_contain_text(MARKUP)
    assert owner.locator("#live img").count() == 0
    assert len(stack.admin.get("/api/v1/attention-items?objectId=launch")["results"]) == 1

    owner.goto("/admin/audit/?q=launch")
    expect(owner.locator("tbody tr").first).to_contain_text(re.compile("owner.*Launch week", re.DOTALL))


def test_readers_wait_for_their_own_events_without_holding_connections(stack):
    acme, globex = (stack.caller(stack.key(each, role="viewer")) for each in ("acme", "globex"))
    cursor = acme.get("/api/v1/events?cursor=latest")["cursor"]
    path = f"/api/v1/events?cursor={cursor}&type=QUOTA_WARNING&waitMs="
    waiting = [acme.send("GET", f"{path}60000") for _ in range(30)]  # the process has 8 connections
    assert globex.get(f"{path}300").json["results"] == []
    assert stack.admin.get("/api/v1/tenants").status == 200
    other = globex.send("GET", f"{path}1500")
    stack.sql(
        "INSERT INTO audit_event (type, tenant, subject, data) VALUES ('QUOTA_WARNING', 'acme', 'q', '{}')"
    )
    with ThreadPoolExecutor(30) as threads:
        replies = list(threads.map(read_reply, waiting))
    assert [[event["subject"] for event in each["results"]] for each in replies] == [["q"]] * 30
    assert read_reply(other)["results"] == []


def test_every_event_arrives_after_a_flush_a_killed_worker_and_an_outage(stack, listen):
    listener, admin = listen(), stack.admin
    webhook = admin.post("/api/v1/webhooks", {"name": "ledger", "url": listener.url})
    cursor = admin.get("/api/v1/events?cursor=latest")["cursor"]

    def cause_events(first):
        for number in range(first, first + 5):
            assert admin.post("/api/v1/tenants", {"id": f"tenant-{number}"}).status == 201

    listener.status = 503
    listener.answering.clear()
    cause_events(0)
    eventually(lambda: listener.calls)
    sender = next(each for each in stack.celery if each.name == "worker-deliveries")
    kill(sender)  # in the middle of that call
    listener.answering.set()
    cause_events(5)
    with Redis.from_url(stack.environment["REDIS_URL"]) as redis:
        redis.flushall()
    sender.start()
    stack.sql("UPDATE attention_receiver SET not_before = now()")  # instead of waiting out the dead claim
    eventually(lambda: len(listener.calls) >= 2)
    cause_events(10)
    listener.status = 200

    expected = admin.get(f"/api/v1/events?cursor={cursor}&limit=1000")["results"]
    assert len(expected) >= 15
    eventually(lambda: {each["id"] for each in expected} <= {each["id"] for each in listener.bodies})
    verified = [Webhook(webhook["secret"]).verify(body, headers) for headers, body in listener.calls]
    assert all(each in verified for each in expected)
    log = f"/api/v1/webhooks/{webhook['id']}/deliveries"
    eventually(lambda: {each["status"] for each in admin.get(log)["results"]} == {"DELIVERED"})
    assert "HTTP 503" in [
        attempt["outcome"] for each in admin.get(log)["results"] for attempt in each["attempts"]
    ]


def test_a_reviewer_declines_one_item_and_the_plans_page_follows_the_other(stack, sign_in):  # noqa: F811
    stack.apply({"resources": [{"id": "people", "type": "HUMAN"}]})
    planner = stack.caller(stack.key("globex"))
    steps = [on("people", "review", references={"site": MARKUP}), on("globex-api", "issue", "review")]
    plan = planner.post("/api/v1/plans", {"items": ["hot", "cold"], "steps": steps})["planId"]
    page = sign_in(stack, "outsider", locale="pt-BR")

    page.get_by_role("link", name="Revisões", exact=True).click()
    press(page, "Assumir uma")
    expect(page.locator("section", has_text="Referências")).to_contain_text(MARKUP)
    page.get_by_label("Motivo").fill("Sem teste de gás")
    page.get_by_label("Motivo").press("Enter")  # decides nothing
    press(page, "Recusar", "Assumir a próxima", "Aprovar")

    page.goto(f"/admin/plans/{plan}/")
    expect(page.locator(".graph a")).to_contain_text(["2 de 2", "1 de 2"])
    [taken] = planner.post("/api/v1/claims", {"planId": plan, "max": 2})["admissions"]
    planner.act(taken, "complete")
    expect(page.locator(".figures")).to_contain_text("Concluída")  # with no reload
    assert taken["itemId"] == "cold"
