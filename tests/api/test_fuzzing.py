"""Schemathesis against the real stack. FUZZ_EXAMPLES=100 makes it a long run, and FUZZ_SEED another one."""

import os
from urllib.parse import parse_qsl

import hypothesis
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import CHECKS, load_all_checks

from apps.api.planner.routes import PLANNER_ROUTES
from tests.api.access_rules import rule_for
from tests.api.company import Company
from tests.api.operations import all_routes

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))
SEED = int(os.environ.get("FUZZ_SEED", 1))
ROUTES = [*PLANNER_ROUTES, *all_routes()]

load_all_checks()
CONFORMANCE = CHECKS.get_by_names(
    [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
    ]
)


@pytest.fixture(scope="module")
def company(stacks):
    """On a database of its own: what is generated may limit every tenant."""
    with stacks(web=1) as stack:
        stack.admin_key = stack.key(role="admin", max_priority="CRITICAL")
        yield Company(stack)
        assert "Traceback" not in stack.log()
        assert stack.command("verify").startswith("No difference")


@pytest.fixture(scope="module")
def schema(company):
    return schemathesis.openapi.from_url(f"{company.stack.url}/api/schema")


def check(case, caller):
    response = case.call(headers={"Authorization": f"Bearer {caller.key}"})
    case.validate_response(response, checks=CONFORMANCE)
    return response


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{route.method} {route.path}")
def test_no_call_fails_and_every_reply_is_as_the_document_says(company, schema, route):
    operation, attempt = schema[route.path][route.method], rule_for(route)(company)
    real = {"id": str(attempt.id)} if attempt.id else {}

    # Generated calls are seldom accepted, so one that is comes first.
    body = {}
    if attempt.body is not None:
        body = {"body": attempt.body, "media_type": operation.body[0].media_type}
    query = dict(parse_qsl(attempt.query))
    accepted = operation.Case(path_parameters=real, query=query, headers=attempt.headers, **body)
    assert check(accepted, company.admin).status_code < 300

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @hypothesis.given(
        st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]),
        st.sampled_from(["admin", "owner", "planner"] if route in PLANNER_ROUTES else ["admin", "owner"]),
        st.integers(0, 3),
    )
    def fuzz(case, who, choice):
        if choice < 3:  # An unknown id or tenant is refused before the rest is looked at.
            case.path_parameters, case.headers = real, dict(attempt.headers)
        if isinstance(case.body, dict) and isinstance(case.body.get("waitMs"), int | float):
            case.body["waitMs"] = min(case.body["waitMs"], 10)
        check(case, getattr(company, who))

    fuzz()
