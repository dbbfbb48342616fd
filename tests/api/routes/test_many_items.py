from tests.api.access_rules.attention import item
from tests.api.company import problem


def test_many_items_are_worked_at_once_and_a_refused_one_stops_no_other(company):
    first, done, second = (item(company) for _ in range(3))
    company.owner.post(f"/attention-items/{done}/resolve")
    reply = company.owner.post("/attention-items/acknowledge", {"ids": [first, done, 5, second, first]})
    assert [(each["id"], each["status"]) for each in reply["results"]] == [
        (first, "ACKNOWLEDGED"),
        (second, "ACKNOWLEDGED"),
    ]
    assert [(each["id"], each["problem"]["code"]) for each in reply["refused"]] == [
        (done, "ALREADY_RESOLVED"),
        (5, "NOT_FOUND"),
    ]
    company.owner.post("/attention-items/resolve", {"ids": [first, second], "reason": "Mended"})
    for each in (first, second):
        trail = company.owner.get(f"/audit-records?kind=attentionitem&objectId={each}")["results"]
        assert [(row["action"], row["reason"]) for row in trail] == [
            ("resolve", "Mended"),
            ("acknowledge", ""),
        ]


def test_bad_input_for_many_items_is_an_error_that_names_its_field(company):
    ids = [item(company)]
    for verb, body, field in [
        ("snooze", {"ids": ids, "until": "2020-01-01T00:00:00Z"}, "until"),
        ("assign", {"ids": ids, "assignee": "nobody-at-all"}, "assignee"),
        ("resolve", {"ids": []}, "ids"),
        ("resolve", {"ids": ids * 101}, "ids"),
    ]:
        assert problem(company.owner.post(f"/attention-items/{verb}", body)) == (400, "INVALID_INPUT", field)
    assert company.owner.get(f"/attention-items/{ids[0]}")["status"] == "OPEN"
