from apps.admission.ledger import retention
from apps.insights.rollups import keeper
from tests.admission.site import Site


def test_an_admission_whose_detail_has_gone_is_still_read_by_its_own_tenant(new_stack):
    stack = new_stack()
    resource = {"id": "api", "type": "API", "cost": {"perRequest": "0.25"}}
    stack.apply({"tenants": [{"id": "acme"}, {"id": "globex"}], "resources": [resource]})
    api = stack.caller(stack.key("acme"))
    path = f"/api/v1/admissions/{api.act(api.admit('api', userId='ana'), 'complete')['admissionId']}"
    with stack.orm():
        Site().age_records(2)
        assert (keeper.catch_up(30), retention.prune()) == (True, 1)

    answer, explanation = api.get(path), api.get(f"{path}/explanation")
    assert (answer["state"], answer["outcome"], answer["tenantId"]) == ("COMPLETED", "SUCCESS", "acme")
    [line] = explanation["timeline"]
    assert (explanation["request"]["userId"], line["charges"][0]["cost"]) == ("ana", "0.25")
    outsider = stack.caller(stack.key("globex"))
    assert [outsider.get(each).status for each in (path, f"{path}/explanation")] == [404, 404]
