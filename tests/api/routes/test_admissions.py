from urllib.parse import quote

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.listing import paging
from tests.api.company import problem


def listed(caller, query="", headers=None):
    return caller.ids(f"/admissions?{query}", headers, key="admissionId")


def test_admissions_are_found_by_each_filter(company):
    planner = company.planner
    done = planner.admit(company.own, idempotencyKey="permit/1", executionId="permit", userId="ana")
    planner.act(done, "complete")
    ids = [done["admissionId"], *(planner.admit(company.own)["admissionId"] for _ in range(2))]
    company.other_planner.admit(company.theirs, idempotencyKey="permit/1", executionId="permit")
    assert listed(planner, "limit=2") == listed(company.admin, f"tenant={company.tenant}") == ids[::-1]
    assert listed(planner, "executionId=permit") == listed(planner, "idempotencyKey=permit/1") == ids[:1]
    assert listed(planner, "state=queued&state=COMPLETED") == [ids[2], ids[0]]
    _waiting, running, first = planner.get("/admissions")["results"]
    assert (first["state"], first["userId"], first["cost"]) == ("COMPLETED", "ana", {"USD": "0.25"})
    assert listed(planner, f"from={quote(running['createdAt'])}") == [ids[2], ids[1]]
    assert listed(planner, f"to={quote(running['createdAt'])}") == ids[:1]
    planner.act(ids[1], "complete")
    assert listed(planner, "state=QUEUED") == ids[2:], "an uncollected offer is still queued"


def test_a_reprioritised_waiter_goes_first(company):
    planner = company.planner
    running, first, second = (planner.admit(company.own) for _ in range(3))
    path = f"/admissions/{second['admissionId']}"
    assert (
        company.owner.post(f"{path}/reprioritise", {"priority": "high", "reason": "Late"})["queuePosition"]
        == 1
    )
    planner.act(running, "complete")
    assert [planner.act(each, "wait")["decision"] for each in (second, first)] == ["ADMIT", "QUEUE"]
    assert problem(company.owner.post(f"{path}/reprioritise", {"priority": "LOW"}))[:2] == (409, "NOT_QUEUED")


def test_a_tenant_sees_only_its_own_use_of_a_shared_resource(company):
    path = f"/resources/{company.shared}"
    company.other_planner.admit(company.shared)
    theirs, own = (each.admit(company.shared) for each in (company.other_planner, company.planner))
    whole, part = company.admin.get(f"{path}/use"), company.teammate.get(f"{path}/use")
    assert {each["tenant"]: (each["slots"], each["waiting"]) for each in whole["tenants"]} == {
        company.tenant: (0, 1),
        company.other: (1, 1),
    }
    assert (whole["inUse"], part["inUse"], part["queueDepth"], part["pressure"]) == (1, 0, 1, None)
    assert (part["limits"][0]["available"], part["limits"][0]["hasRoom"]) == (None, False)
    assert company.teammate.get(f"{path}/health")["throughputPerSecond"] is None
    assert (whole["status"], whole["limits"][0]["reserved"]) == ("SATURATED", 1)
    assert ([each["tenant"] for each in part["tenants"]], part["limits"][0]["reserved"]) == (
        [company.tenant],
        None,
    )
    waiters = company.admin.get(f"{path}/queue")["waiters"]
    assert {each["admissionId"] for each in waiters} == {own["admissionId"], theirs["admissionId"]}
    for queue in (company.teammate.get(f"{path}/queue"), company.teammate.get("/queue")):
        assert (queue["total"], [each["admissionId"] for each in queue["waiters"]]) == (
            1,
            [own["admissionId"]],
        )


def test_an_owner_takes_a_waiter_out_of_the_queue_but_never_frees_a_slot_in_use(company):
    running, waiter = (company.planner.admit(company.own)["admissionId"] for _ in range(2))
    assert company.owner.post(f"/admissions/{waiter}/dequeue", {"reason": "Stale"})["state"] == "CANCELLED"
    assert problem(company.owner.post(f"/admissions/{running}/dequeue"))[:2] == (409, "NOT_QUEUED")


def test_what_an_owner_does_to_a_waiter_is_in_the_audit_trail(company):
    running, waiter = (company.planner.admit(company.own)["admissionId"] for _ in range(2))
    company.owner.post(f"/admissions/{waiter}/reprioritise", {"priority": "HIGH", "reason": "Late"})
    company.owner.post(f"/admissions/{waiter}/dequeue", {"reason": "Stale"})
    assert company.owner.post(f"/admissions/{running}/dequeue").status == 409
    records = company.teammate.get("/audit-records?kind=admission")["results"]
    assert [(each["action"], each["objectId"], each["reason"], each["after"]) for each in records] == [
        ("cancel", waiter, "Stale", None),
        ("reprioritise", waiter, "Late", {"priority": "HIGH"}),
    ]


def test_admissions_are_found_by_resource_user_and_the_short_id(company):
    planner, user = company.planner, 'Zoë "z" \\'
    asked = [(company.own, user), (company.own, company.shared), (company.shared, None)]
    running, waiting, shared = (planner.admit(each, userId=who)["admissionId"] for each, who in asked)
    theirs = company.other_planner.admit(company.shared, userId=user)["admissionId"]
    assert listed(planner, f"resourceId={company.own}") == [waiting, running]
    assert listed(planner, f"resourceId={company.shared}") == [shared], "and not the user of that name"
    assert listed(planner, f"userId={quote(user)}") == [running]
    for typed in (waiting, waiting[-8:], f"…{waiting[-8:]}", f" {waiting[-8:].upper()}"):
        assert listed(planner, f"q={quote(typed)}") == [waiting]
    assert listed(planner, f"q={theirs[-8:]}") == []


def test_a_filter_with_no_index_reads_a_stretch_at_a_time(company, monkeypatch):
    monkeypatch.setattr(paging, "MOST_SCANNED", 2)
    wanted = company.planner.admit(company.own, labels={"project": "apollo"})
    for _later in range(4):
        company.planner.admit(company.shared)
    client = Client(headers={"Authorization": f"Bearer {company.planner.key}"})
    for query in (f"resourceId={company.own}", "label.project=apollo"):
        pages, address = [], f"/api/v1/admissions?{query}"
        with company.stack.orm():
            while address:
                page = client.get(address).json()
                pages.append([each["admissionId"] for each in page["results"]])
                address = page["next"]
        assert pages == [[], [], [wanted["admissionId"]]], query


def test_a_short_id_is_looked_for_only_among_the_callers_own(company):
    client = Client(headers={"Authorization": f"Bearer {company.planner.key}"})
    with company.stack.orm(), CaptureQueriesContext(connection) as queries:
        client.get("/api/v1/admissions?q=0123abcd")
        [scan] = [each["sql"] for each in queries if "uuid_send" in each["sql"]]
    assert company.tenant in scan
