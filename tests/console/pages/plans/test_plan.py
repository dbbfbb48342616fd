"""A plan's page, its items, and the item that says it will be late."""

import re
from datetime import timedelta

from django.utils import timezone

from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from tests.console.pages.plans.planning import on, submit, view, work
from tests.console.scene import Visitor
from tests.factories import BudgetFactory, ResourceFactory
from tests.support.governance import patch


def follow(visitor, part):
    return visitor.open(next(link for link in visitor.page.links if part in link))


def checker(world, id_, slots, ms):
    own = {"type": "API", "tenantScope": "TENANT", "tenant": "acme", "cost": {"perRequest": "0.25"}}
    ResourceFactory(
        by=world.owner, id=id_, capacity={"maxConcurrency": slots, "estimatedLatencyMs": ms}, **own
    )


def test_a_plan_is_drawn_paused_resumed_and_ends_with_its_cost_beside_the_estimate(world):
    checker(world, "wide", 4, 1000)
    checker(world, "narrow", 1, 1000)
    plan = submit("acme", on("wide", "risk"), on("narrow", "compliance", "risk"), items=4, id="permits")
    [declined] = work(plan, "DECLINED", 1)
    work(plan)
    owner = follow(Visitor("owner").open("/admin/plans/?state=RUNNING"), plan)
    assert "risk risk 4 of 4 Done compliance compliance 1 of 4 3 waiting ▲ Bottleneck" in owner.text
    assert owner.text.count("▲") == owner.response.text.count('class="arrow"') == 1
    assert re.findall(r'class="done" d="M12 65 h(\d+)"', owner.response.text) == ["176", "44"]

    follow(owner, "/pause/").press(reason="Audit day")
    assert (work(plan), "owner Audit day" in owner.text) == ([], True)
    follow(owner, "/resume/").press()
    while work(plan):
        pass
    assert "Actual" in owner.open(owner.address).text
    assert "Cost $2.00 $1.75" in owner.text
    assert not any("/steer/" in link for link in owner.page.links)
    assert "1 Declined Declined Skipped Times are" in follow(owner, "state=DECLINED").text
    assert "Step risk Item 1" in follow(owner, declined.admission_id).text
    assert f"/admin/plans/{plan}/" in owner.page.links


def test_a_plan_that_will_be_late_has_an_item_until_its_bottleneck_is_raised_or_it_ends(desk):
    checker(desk.world, "narrow", 1, 60_000)
    deadline = (timezone.now() + timedelta(minutes=15)).isoformat()
    plan = submit("acme", on("narrow", "check"), items=10, deadline=deadline)
    assert desk.sweep() == []

    def slow_down(ms):
        patch(desk.world.owner, "resource", "narrow", capacity={"estimatedLatencyMs": ms})
        process.run(Job(lambda replica: None))  # a turn, as Celery would take
        return desk.sweep()

    [item] = slow_down(120_000)
    assert (item.alert, item.resource_id) == ("PLAN_DEADLINE_FORECAST", "narrow")
    assert desk.titles(desk.world.outsider) == []
    owner = Visitor("owner").open(f"/admin/attention/{item.pk}/")
    assert "It is expected to miss its deadline" in follow(owner, plan).text
    owner.save(next(link for link in owner.page.links if "/raise/" in link), limit="4")
    assert slow_down(120_000) == []

    assert slow_down(600_000) == [item]
    follow(owner.open(f"/admin/plans/{plan}/"), "/cancel/").press()
    assert (desk.sweep(), view(plan).state) == ([], "CANCELLED")


def test_a_refused_plan_says_what_it_would_have_cost_and_offers_to_ask_for_more(world):
    checker(world, "wide", 4, 1000)
    BudgetFactory(by=world.admin, id="imposed", tenant="acme", owner="finance", limit="1")
    owner = Visitor("owner").open(f"/admin/plans/{submit('acme', on('wide', 'risk'), items=8)}/")
    assert "It would cost more than the budget has left. Held back by “imposed”. Ask for more" in owner.text
    assert "Cost $2.00" in owner.text
    assert "It never started." in follow(owner, "/items/").text


def test_failed_items_are_not_done(world):
    plan = submit("acme", on("acme-api", "call"), items=["a", "b", "c"])
    while work(plan, "CALLER_ERROR"):
        pass
    text = Visitor("owner").open(f"/admin/plans/{plan}/").text
    assert "Items done 0 of 3 Failed: 3" in text
