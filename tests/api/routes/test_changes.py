import pytest

from tests.api.company import problem

TWO_SLOTS = {"capacity": {"maxConcurrency": 2}}


@pytest.fixture
def regulated(company):
    fields = company.private() | {"classification": company.regulated, "capacity": {"maxConcurrency": 1}}
    company.stack.apply({"resources": [{"id": company.own, **fields}]})
    return f"/resources/{company.own}"


def slots(company):
    return company.owner.get(f"/resources/{company.own}")["capacity"]["maxConcurrency"]


def test_a_change_waits_for_a_second_person_and_can_be_rolled_back(company, regulated):
    author, second = company.owner, company.issue(company.tenant, role="owner")
    assert author.patch(regulated, TWO_SLOTS | {"dryRun": True})["needsApproval"]
    proposed = author.patch(regulated, TWO_SLOTS | {"reason": "Launch"})
    change = proposed.headers["Location"]
    assert (proposed.status, proposed["status"], slots(company)) == (202, "PENDING", 1)
    assert second.ids("/changes?status=pending") == [proposed["changeId"]]

    assert problem(author.post(f"{change}/approve"))[:2] == (403, "SECOND_PERSON_REQUIRED")
    assert second.post(f"{change}/approve", {"dryRun": True})["objects"] == proposed["objects"]
    assert slots(company) == 1
    assert second.post(f"{change}/approve", {"reason": "Agreed"})["status"] == "APPLIED"
    assert slots(company) == 2
    read = company.teammate.get(change)
    assert (read["reason"], read["decisionReason"], read["objectCount"]) == ("Launch", "Agreed", 1)
    for body in ({}, {"dryRun": True}):
        assert problem(second.post(f"{change}/approve", body))[:2] == (409, "ALREADY_DECIDED")

    assert author.post(f"{change}/rollback", {"dryRun": True})["objects"][0]["differences"][0]["after"] == 1
    undoing = author.post(f"{change}/rollback")
    assert (undoing.status, slots(company)) == (202, 2)
    second.post(f"{undoing.headers['Location']}/approve")
    assert slots(company) == 1
    assert author.get(f"/changes?objectId={company.own}")["results"][0]["reverts"] == proposed["changeId"]


def test_a_key_that_the_author_issues_is_no_second_person(company, regulated):
    change = company.owner.patch(regulated, TWO_SLOTS).headers["Location"]
    puppet = company.stack.caller(company.owner.post("/keys", {"role": "owner"})["token"])
    assert problem(puppet.post(f"{change}/approve"))[:2] == (403, "SECOND_PERSON_REQUIRED")


def test_another_rejects_a_change_and_its_author_withdraws_it(company, regulated):
    for decider, status in ((company.admin, "REJECTED"), (company.owner, "WITHDRAWN")):
        change = company.owner.patch(regulated, TWO_SLOTS).headers["Location"]
        assert decider.post(f"{change}/reject", {"reason": "Not now"})["status"] == status
    assert slots(company) == 1
