import re
from datetime import UTC, datetime, timedelta

import pytest

from apps.api.planner.routes import PLANNER_ROUTES
from tests.api.company import Api, problem
from tests.support.waiting import eventually


def issued(company, **terms):
    reply = company.owner.post("/keys", terms)
    return Api(company.stack.url, reply["token"]), f"/keys/{reply['id']}"


def assert_refused_everywhere(planner, company, admission):
    """With bodies that would be accepted, since a process may check a key it knows only in the turn."""
    ask = {"requirements": [{"resourceId": company.own}]}
    bodies = {"admissions": ask, "batch": {"operations": []}, "waits": {"admissionIds": [admission]}}
    plan, again = {"steps": [{"id": "only", **ask}]}, {"failedStep": "only", "alternatives": [ask]}
    bodies |= {"plans": plan, "evaluate": {"candidates": [plan]}, "replan": again}
    hours = {"startsAt": "2100-01-01T00:00:00Z", "endsAt": "2100-01-01T01:00:00Z"}
    bodies["capacity-reservations"] = {"resourceId": company.own, "capacity": {"maxConcurrency": 1}, **hours}
    for route in PLANNER_ROUTES:
        path = route.path.replace("admissions/{id}", f"admissions/{admission}").replace("{id}", company.cap)
        body = bodies.get(path.rpartition("/")[2]) if route.body else None
        reply = planner.request(route.method, path, body)
        assert problem(reply)[:2] == (401, "UNAUTHENTICATED"), path
    assert problem(planner.get("/admissions"))[:2] == (401, "UNAUTHENTICATED")
    assert company.planner.read(admission)["state"] == "ADMITTED"


def test_a_token_is_shown_once(company):
    reply = company.owner.post("/keys", {"name": "Agents", "reason": "Launch"})
    assert (reply.status, reply["role"], reply["tenants"]) == (201, "planner", [company.tenant])
    assert reply.headers["Cache-Control"] == "no-store"
    assert company.owner.get(reply.headers["Location"]).json | {"token": reply["token"]} == reply.json
    for path in ("/keys", "/audit-records", "/audit-records/export"):
        text = company.owner.get(path).content.decode()
        assert reply["id"] in text
        assert reply["token"][-30:] not in text
        assert not re.search("[0-9a-f]{64}", text), "nor is its digest"


def test_a_revoked_key_stops_at_once(company):
    planner, path = issued(company)
    admission = planner.admit(company.own)["admissionId"]
    revoked = company.owner.post(f"{path}/revoke")
    assert_refused_everywhere(planner, company, admission)
    assert company.owner.ids("/keys?status=revoked") == [revoked["id"]]


def test_an_expired_key_stops(company):
    company.owner.get("/keys")
    planner, path = issued(company, expiresAt=(datetime.now(UTC) + timedelta(seconds=1.5)).isoformat())
    admission = planner.admit(company.own)["admissionId"]
    eventually(lambda: company.owner.get(path)["status"] == "EXPIRED")
    assert_refused_everywhere(planner, company, admission)
    assert company.owner.ids("/keys?status=EXPIRED") == [path.removeprefix("/keys/")]


def test_a_rotated_key_works_only_for_the_overlap(company):
    old, path = issued(company, resources=[company.own])
    admission = old.admit(company.own)["admissionId"]
    rotated = company.owner.post(f"{path}/rotate")
    new = Api(company.stack.url, rotated["token"])
    assert old.act(admission, "renew").status == new.act(admission, "renew").status == 200
    assert (rotated["resources"], company.owner.get(path)["replacedBy"]) == ([company.own], rotated["id"])
    company.owner.post(f"/keys/{rotated['id']}/rotate", {"overlapMs": 0})
    assert_refused_everywhere(new, company, admission)


@pytest.mark.parametrize("by", ["resources", "capabilities"])
def test_a_limited_key_reaches_only_what_it_names(company, by):
    capability = company.owner.create("capabilities", resources=[{"resourceId": company.own}])
    planner, _path = issued(company, **{by: [company.own if by == "resources" else capability]})
    ask = {"requirements": [{"resourceId": company.own}]} if by == "resources" else {"capability": capability}
    assert planner.admit(**ask)["decision"] == "ADMIT"
    assert planner.admit(company.shared).status in (403, 404)
    operation = {"op": "admit", "requirements": [{"resourceId": company.shared}]}
    assert planner.post("/batch", {"operations": [operation]})["results"][0]["status"] in (403, 404)
    assert [each["resourceId"] for each in planner.get("/snapshot")["resources"]] == [company.own]
    assert planner.get("/admissions").status == 403
    assert company.admin.get(f"/resources/{company.shared}/use")["inUse"] == 0


def test_use_of_the_governance_api_is_noted_on_the_key(company):
    path = f"/keys/{company.teammate.key_id}"
    assert company.owner.get(path)["lastUsedAt"] is None
    company.teammate.get("/settings")
    assert company.owner.get(path)["lastUsedAt"]
