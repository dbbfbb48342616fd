import re

import jsonschema_rs
import pytest
import schemathesis

from apps.api.planner.routes import PLANNER_ROUTES
from tests.api.operations import all_routes


@pytest.fixture(scope="module")
def document(api_stack):
    return api_stack.caller().get("/api/schema").json


def test_the_document_is_valid_and_has_every_route_of_both_kinds(document):
    schemathesis.openapi.from_dict(document).validate()
    operations = {
        (method.upper(), path): operation["operationId"]
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    assert document["openapi"] == "3.1.0"
    assert operations.keys() == {(route.method, route.path) for route in (*PLANNER_ROUTES, *all_routes())}
    assert len(set(operations.values())) == len(operations)


@pytest.mark.parametrize(
    ("name", "value", "is_valid"),
    [
        ("NewResource", {"id": "a", "type": "API", "cost": {"perRequest": "0.01"}, "reason": "New"}, True),
        ("NewResource", {"id": "a b", "type": "API"}, False),
        ("NewResource", {"id": "a"}, False),
        ("ResourcePatch", {"capacity": {"dailyLimit": None}}, True),
        ("ResourcePatch", {"capacity": {"dailyLimt": 1}}, False),
        ("Batch", {"operations": [{"op": "complete", "admissionId": "a"}]}, True),
        ("Batch", {"operations": [{"op": "complete"}]}, False),
    ],
)
def test_the_schemas_say_what_is_accepted(document, name, value, is_valid):
    schema = {"$ref": f"#/components/schemas/{name}", "components": document["components"]}
    assert jsonschema_rs.is_valid(schema, value) is is_valid


def test_every_example_body_fits_its_schema(document):
    operations = (each for methods in document["paths"].values() for each in methods.values())
    bodies = [
        each["requestBody"]["content"].get("application/json") for each in operations if "requestBody" in each
    ]
    for body in filter(None, bodies):
        jsonschema_rs.validate(body["schema"] | {"components": document["components"]}, body["example"])


def test_swagger_ui_makes_a_call_and_loads_nothing_from_elsewhere(shared_company, page):
    url, addresses, errors = shared_company.stack.url, [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(f"{url}/api/docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(shared_company.teammate.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_role("link", name="Tenants", exact=True).click()
    page.get_by_text("List tenants").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert shared_company.tenant in page.locator(".live-responses-table .highlight-code").first.inner_text()
    assert [each for each in addresses if not re.match(f"{url}/|data:", each)] == errors == []
