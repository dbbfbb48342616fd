from datetime import UTC, datetime, timedelta

from apps.configuration.kinds import KINDS
from tests.api.access_rules import EVERYONE, PLANNERS, Attempt, made, own_list, running, waiting


def interrupted(c):
    return c.planner.act(running(c), "complete", outcome="UNKNOWN")["admissionId"]


def asking(c, wrapped=lambda ask: ask):
    resource = made(c, KINDS["resource"])
    body = wrapped({"requirements": [{"resourceId": resource}]})
    return Attempt(PLANNERS, body=body, names=resource, headers={"Capacity-Tenant": c.tenant})


def waiting_for_many(c):
    admission = running(c)
    return Attempt(PLANNERS, body={"admissionIds": [admission]}, names=admission)


def plan_of(c, wrapped=lambda plan: plan):
    resource = made(c, KINDS["resource"])
    body = wrapped({"steps": [{"id": "only", "requirements": [{"resourceId": resource}]}]})
    return Attempt(PLANNERS, body=body, names=resource, headers={"Capacity-Tenant": c.tenant})


def planned(c):
    return c.planner.post("/api/v1/plans", plan_of(c).body)["planId"]


def claiming(c):
    plan = planned(c)
    return Attempt(f"{PLANNERS} owner", body={"planId": plan}, names=plan)


def replanning(c):
    body = {"failedStep": "only", "alternatives": [{"requirements": [{"resourceId": c.own}]}]}
    return Attempt(PLANNERS, planned(c), body)


def reserving(c):
    resource, soon = made(c, KINDS["resource"]), datetime.now(UTC) + timedelta(days=1)
    body = {
        "resourceId": resource,
        "startsAt": soon.isoformat(),
        "endsAt": (soon + timedelta(hours=1)).isoformat(),
        "capacity": {"maxConcurrency": 1},
    }
    return Attempt(f"{PLANNERS} owner", body=body, names=resource, headers={"Capacity-Tenant": c.tenant})


def reserved(c):
    return c.planner.post("/api/v1/capacity-reservations", reserving(c).body)["capacityReservationId"]


def listing_reservations(c):
    reserved(c)
    return Attempt(f"{EVERYONE} outsider")


RULES = {
    "POST /plans/evaluate": lambda c: plan_of(c, lambda plan: {"candidates": [plan]}),
    "POST /plans": plan_of,
    "POST /claims": claiming,
    "GET /plans/{id}": lambda c: Attempt(EVERYONE, planned(c)),
    "GET /plans/{id}/items": lambda c: Attempt(EVERYONE, planned(c)),
    "POST /plans/{id}/replan": replanning,
    "POST /plans/{id}/pause": lambda c: Attempt(f"{PLANNERS} owner", planned(c)),
    "POST /plans/{id}/resume": lambda c: Attempt(f"{PLANNERS} owner", planned(c)),
    "POST /plans/{id}/cancel": lambda c: Attempt(f"{PLANNERS} owner", planned(c)),
    "POST /capacity-reservations": reserving,
    "GET /capacity-reservations": listing_reservations,
    "GET /capacity-reservations/{id}": lambda c: Attempt(EVERYONE, reserved(c)),
    "POST /capacity-reservations/{id}/cancel": lambda c: Attempt(f"{PLANNERS} owner", reserved(c)),
    "POST /admissions": asking,
    "POST /batch": lambda c: asking(c, lambda ask: {"operations": [{"op": "admit", **ask}]}),
    "POST /waits": waiting_for_many,
    "GET /admissions/{id}": lambda c: Attempt(EVERYONE, running(c)),
    "GET /admissions/{id}/explanation": lambda c: Attempt(EVERYONE, running(c)),
    "POST /admissions/{id}/wait": lambda c: Attempt(PLANNERS, running(c)),
    "POST /admissions/{id}/renew": lambda c: Attempt(PLANNERS, running(c)),
    "POST /admissions/{id}/complete": lambda c: Attempt(PLANNERS, running(c)),
    "POST /admissions/{id}/cancel": lambda c: Attempt(PLANNERS, waiting(c)),
    "POST /admissions/{id}/reconcile": lambda c: Attempt(f"{PLANNERS} owner", interrupted(c)),
    "GET /snapshot": own_list(EVERYONE),
    "GET /quotas/{id}/balance": lambda c: Attempt(EVERYONE, made(c, KINDS["quota"])),
    "GET /budgets/{id}/balance": lambda c: Attempt(EVERYONE, made(c, KINDS["budget"])),
}
