"""Each tenant has a plan of reviews, and acme's owner holds one of them."""

from apps.attention import reviews
from tests.console.pages.plans.planning import on, submit
from tests.console.rules import EDITED, OWNERS, SEEN, VIEWERS, Rule
from tests.factories import ResourceFactory

MARKUP = '"><blink onload=x>'


def plan_for(tenant, user="planner"):
    steps = on("people", "review"), on("people", "sign", "review")
    named = {"executionId": f"{tenant} {MARKUP}", "references": {MARKUP: MARKUP, "more": [MARKUP]}}
    return submit(tenant, *steps, items=[f"{tenant} {MARKUP}", "second"], userId=user, **named)


def prepare(scene):
    ResourceFactory(by=scene.world.admin, id="people", type="HUMAN")
    scene.plan = plan_for("acme")
    plan_for("globex")
    scene.review = reviews.take(scene.world.owner).admission_id


def grow(scene, name):
    plan_for("acme", f"planner-of-{name}")
    reviews.take(scene.world.owner)


def rules(scene):
    return [
        Rule("plans", VIEWERS),
        Rule("plan", SEEN, [scene.plan]),
        Rule("plan_items", SEEN, [scene.plan]),
        *(Rule("plan_steer", EDITED, [scene.plan, verb]) for verb in ("pause", "resume", "cancel")),
        Rule("reviews", OWNERS),
        Rule("review", EDITED, [scene.review]),
        Rule("admission", SEEN, [scene.review]),
    ]
