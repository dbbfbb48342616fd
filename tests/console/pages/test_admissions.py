from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from apps.admission import live
from apps.admission.plans import live as plans
from apps.kernel.model.requests import Caller, Report
from apps.kernel.monitoring.controls import CircuitOrder, Order, Resume
from tests.console.pages.plans.planning import on, submit
from tests.console.scene import Visitor, admit
from tests.factories import KeyFactory, ResourceFactory
from tests.support.governance import patch


def test_a_waiters_page_shows_what_holds_it_back_now(world):
    ResourceFactory(
        by=world.admin, id="narrow", type="API", capacity={"maxConcurrency": 1, "requestsPerMinute": 100}
    )
    admit("acme", "narrow")
    live.govern(world.admin, lambda controls: controls.pause("narrow", Order()))
    admin = Visitor("admin").open(
        f"/admin/admissions/{admit('acme', 'narrow', maxWaitMs=600_000).admission_id}/"
    )
    assert "narrow: It is paused." in admin.text

    patch(world.admin, "resource", "narrow", capacity={"maxConcurrency": 7, "requestsPerMinute": 1})
    live.govern(world.admin, lambda controls: controls.resume("narrow", Resume()))
    admin.open(admin.address)
    assert "Binds narrow Requests a minute" in admin.text
    assert "Calls at once 1 7 " in admin.text
    admin.open(next(link for link in admin.page.links if "/raise/" in link))
    assert admin.page.fields["field"] == ["requestsPerMinute"]


def order(give):
    return lambda world: live.govern(world.admin, give)


def edit(**fields):
    return lambda world: patch(world.admin, "resource", "api", **fields)


def fail(world, tenants):
    for id_ in [admit(tenant, "api").admission_id for tenant in tenants]:
        plans.complete(Caller("key:test"), id_, Report(outcome="FAILURE"))


def give_days_off(world):
    days = [str(timezone.now().date() + timedelta(days=each)) for each in range(-1, 3)]
    edit(workingHours={"from": "00:00", "to": "24:00", "daysOff": days})(world)


@pytest.mark.parametrize(
    ("stop", "said"),
    [
        (order(lambda controls: controls.pause("api", Order())), "is paused"),
        (order(lambda controls: controls.drain("api", Order())), "is draining"),
        (order(lambda controls: controls.circuit("api", CircuitOrder(state="OPEN"))), "circuit is held open"),
        (edit(capacity={"maxConcurrency": 0}), "is closed by a limit of 0"),
        (give_days_off, "is outside its working hours"),
        (partial(fail, tenants=["acme", "globex"]), "is down after failures in a row"),
        (partial(fail, tenants=["acme"]), "own failures shut it out"),
    ],
)
def test_an_ended_request_keeps_why_its_resource_took_no_work(world, stop, said):
    ResourceFactory(by=world.admin, id="api", type="API", health={"failureThreshold": 1})
    stop(world)
    answer = admit("acme", "api", maxWaitMs=0)
    assert (answer.decision, answer.reason) == ("DEFER", "RESOURCE_UNAVAILABLE")
    live.govern(world.admin, lambda controls: controls.resume("api", Resume()))
    owner = Visitor("owner")
    assert said in owner.open(f"/admin/admissions/{answer.admission_id}/").text
    assert said in owner.open("/admin/admissions/").text


def test_the_queue_a_dry_run_and_a_plan_say_why_a_resource_takes_no_work(world):
    ResourceFactory(by=world.admin, id="api", type="HUMAN")
    give_days_off(world)
    admit("acme", "api")
    owner, said = Visitor("owner"), "is outside its working hours"
    assert said in owner.open("/admin/queue/").text
    assert said in owner.open("/admin/try/?resource=api").press().text
    assert said in owner.open(f"/admin/plans/{submit('acme', on('api', 'call'))}/").text
    assert "Expected to finish Not before" in owner.text


def test_a_plan_names_its_key_and_promises_no_finish_for_untimed_reviews(world):
    ResourceFactory(by=world.admin, id="people", type="HUMAN")
    key = KeyFactory(by=world.owner, name="Billing robot", tenants=("acme",))
    plan = submit("acme", on("people", "review"), by=Caller(f"key:{key.id}"))
    text = Visitor("owner").open(f"/admin/plans/{plan}/").text
    assert "Submitted by Billing robot" in text
    assert "Expected to finish Not known" in text
