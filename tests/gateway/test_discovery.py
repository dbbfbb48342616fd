import pytest

from tests.gateway.services import answering
from tests.gateway.site import SECRETS

DISCOVER = "/api/v1/discoveries"


@pytest.fixture
def owner(site):
    return site.stack.caller(site.stack.key(role="admin"))


def models(*ids, **more):
    return answering(200, {"data": [{"id": each} for each in ids], **more})


def test_models_arrive_as_drafts_that_serve_nothing_and_only_once(site, services, owner):
    services.script("first", *[models("gpt-5", "meta/llama 4", "two\nlines", SECRETS["first"])] * 2)
    made = [each["id"] for each in owner.post(DISCOVER, {"upstream": "first"})["objects"]]
    assert (len(made), "first:gpt-5" in made, "9f8e7d" in str(made)) == (3, True, False)
    assert (services.seen[0].path, services.seen[0].headers["authorization"]) == (
        "/v1/models",
        f"Bearer {SECRETS['first']}",
    )
    assert site.chat(model="first:gpt-5").status == 404
    assert owner.post(DISCOVER, {"upstream": "first"})["status"] == "UNCHANGED"


def test_the_gateway_gives_every_page_as_a_body_for_the_api(services, owner):
    services.script("claude", models("opus", has_more=True), models("haiku"))
    found = owner.get("/gateway/discoveries/claude")
    assert services.seen[1].path == "/v1/models?limit=1000&after_id=opus"
    made = owner.post(DISCOVER, {"resources": found["resources"]})["objects"]
    assert {each["id"] for each in made} == {"claude:opus", "claude:haiku"}


def test_an_http_upstreams_document_is_read_under_its_address(services, owner):
    document = {"openapi": "3.1.0", "paths": {"/leads": {"get": {"operationId": "listLeads"}}}}
    services.script("crm", answering(200, document))
    made = owner.post(DISCOVER, {"upstream": "crm", "openapiPath": "/openapi.json"})["objects"]
    assert {each["id"] for each in made} == {"crm", "crm.listLeads"}
    assert owner.post(DISCOVER, {"upstream": "crm", "openapiPath": "../second/x"}).status == 400
    assert [each.path for each in services.seen] == ["/api/openapi.json"]


def test_no_redirect_is_followed_and_a_failure_is_told(services, owner):
    services.script("first", answering(302, location=f"{services.url}/second/v1/models"))
    assert [owner.post(DISCOVER, {"upstream": each}).status for each in ("first", "dead", "none")] == [
        502,
        502,
        404,
    ]
    assert services.called() == ["first"]


def test_only_an_owner_of_the_platform_may_ask(site, services):
    for key in (site.key, site.stack.key("acme", role="owner")):
        caller = site.stack.caller(key)
        assert caller.get("/gateway/discoveries/first").status == 403
        assert caller.post(DISCOVER, {"upstream": "first"}).status == 403
    assert services.called() == []
