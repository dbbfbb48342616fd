import pytest

ASK = '{"requirements": [{"resourceId": "API"%s}]%s}'


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (ASK % (', "quantity": -1', ""), "requirements[0].quantity"),
        (ASK % (', "quantity": 1e30', ""), "requirements[0].quantity"),
        (ASK % (', "quantity": ' + "9" * 5000, ""), "requirements[0].quantity"),
        (ASK % (', "quantity": NaN', ""), "not valid JSON"),
        (ASK % (', "cost": "NaN"', ""), "requirements[0].cost"),
        (ASK % (', "cost": "1e999999"', ""), "requirements[0].cost"),
        (ASK % (', "cost": "-0.01"', ""), "requirements[0].cost"),
        (ASK % (', "cost": "0.0000000001"', ""), "9 decimal places"),
        (ASK % (', "searches": 1', ""), "belongs under `worstCase`"),
        (ASK % (', "cost": 0.02', ""), "in quotes"),
        (ASK % (', "quantiy": 1', ""), "nearest known key is `quantity`"),
        (ASK % (', "resourceType": "LLM"', ""), "requirements[0].resourceType"),
        (ASK % ("", ', "deadline": "2027-01-01T12:00:00"'), "deadline"),
        (ASK % ("", ', "deadline": "9999-12-31T23:59:59-23:00"'), "deadline"),
        (ASK % ("", ', "userId": "a\\u0000b"'), "userId"),
        (ASK % ("", ', "userId": "\\ud800"'), "not valid JSON"),
        (ASK % ("", ', "references": {"a": ["\\u0000"]}'), "references"),
        (ASK % ("", ', "references": {"a": ' + "[" * 20 + "]" * 20 + "}"), "references"),
        (ASK % ("", ', "references": {"a": ' + "[" * 50_000 + "]" * 50_000 + "}"), "nested too deeply"),
        (ASK % ("", ', "references": {"a": "' + "x" * 5000 + '"}'), "references"),
        (ASK % ("", ', "leaseMs": 100, "leaseMs": 200'), "`leaseMs` is given twice"),
        (ASK % ("", ', "userId": "\\u003a", "leaseMs": 100, "leaseMs": 200'), "`leaseMs` is given twice"),
        (ASK % ("", ', "references": {"a:": {"b": 1, "\\u0062": 1}}'), "`b` is given twice"),
        (ASK % ("", ', "leaseMs": 99'), "leaseMs"),
        (ASK % ("", ', "capability": "c"'), "not both"),
        ("{}", "requirements"),
        ("[]", "Expected `object`"),
    ],
    ids=lambda value: value[-50:],
)
def test_bad_input_is_named_and_changes_nothing(shared_site, body, named):
    site = shared_site
    reply = site.planner.post("/api/v1/admissions", body.replace("API", site.api).encode())
    assert (reply.status, reply.headers["Content-Type"]) == (400, "application/problem+json")
    assert named in reply.json["detail"]
    assert site.planner.resource(site.api)["inUse"] == 0


def test_an_unknown_resource_is_an_error_and_never_no_limit(site):
    reply = site.planner.admit("no-such-resource")
    assert (reply.status, reply.json["field"]) == (404, "requirements[0].resourceId")


def test_sizes_are_bounded(site):
    assert site.planner.post("/api/v1/admissions", b" " * (1024 * 1024 + 1)).status == 413
    assert site.planner.post("/api/v1/batch", {"operations": [{}] * 1001}).json["field"] == "operations"


def test_a_bad_report_leaves_the_lease_running(site):
    admitted = site.planner.admit(site.api)
    reply = site.planner.act(admitted, "complete", usage=[{"resourceId": "elsewhere"}])
    assert (reply.status, reply.json["field"]) == (400, "usage[0].resourceId")
    assert site.planner.act(admitted, "complete")["state"] == "COMPLETED"
