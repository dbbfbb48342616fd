"""Every route of both kinds, tried as everyone. The rules are in access_rules/."""

import io
import json
import re
import zipfile

import pytest

from apps.api import urls
from apps.api.planner.routes import PLANNER_ROUTES
from apps.configuration.kinds import KINDS
from tests.api import access_rules
from tests.api.access_rules import PEOPLE, rule_for
from tests.api.access_rules.people import member
from tests.api.access_rules.raises import open_request
from tests.api.company import problem
from tests.api.operations import all_routes, path_of_pattern

ROUTES = [*PLANNER_ROUTES, *all_routes()]
EVERYTHING_WRITTEN = """
    SELECT (SELECT max(id) FROM audit_auditrecord), (SELECT number FROM audit_revision),
        (SELECT max(number) FROM admission_record WHERE actor LIKE 'key:%')
"""


@pytest.fixture(scope="module")
def company(shared_company):
    """With a row of the tenant's in every list."""
    c = shared_company
    c.strangers = [c.outsider, c.other_planner, c.issue(c.other, role="admin")]
    access_rules.waiting(c), open_request(c), member(c)
    for name in access_rules.TENANTS_OWN.keys() & KINDS.keys():
        access_rules.made(c, KINDS[name])
    c.secrets = [c.tenant, c.own, c.owner.key_id, c.teammate.key_id, c.planner.key_id, "vault:"]
    c.secrets += c.owner.ids("/members", key="username")
    with c.stack.connect() as c.database:
        yield c


def send(caller, route, attempt, *, swap=("", ""), headers=None):
    path = f"{route.path.replace('{id}', str(attempt.id))}?{attempt.query}"
    body = attempt.body
    if isinstance(body, dict):
        body = json.dumps(body).encode()
    if swap[0]:
        path, body = (
            re.sub(rf"/{swap[0]}\b", f"/{swap[1]}", path),
            body and body.replace(*map(str.encode, swap)),
        )
    reply = caller.request(route.method, path, body, headers)
    assert reply.status < 500, reply
    return reply


def status_of(reply, route):
    """A call on many things is a 200 even if each is refused."""
    if "ManyAtOnce" in getattr(route, "action", "") and reply.status == 200:
        return next((each["problem"]["status"] for each in reply["refused"]), 200)
    if route.path.endswith("/batch") and reply.status == 200:
        return reply["results"][0].get("status", 200)
    return reply.status


def text_of(reply):
    if not zipfile.is_zipfile(content := io.BytesIO(reply.content)):
        return reply.content.decode()
    with zipfile.ZipFile(content) as workbook:
        return " ".join(workbook.read(name).decode() for name in workbook.namelist())


def unknown_like(known):
    if known.isdigit():
        return "999999999"
    return "01900000-0000-7000-8000-000000000000" if known.count("-") == 4 else "nobody-knows"


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{route.method} {route.path}")
def test_only_those_whom_its_rule_names_can_call_a_route(company, route):
    rule = rule_for(route)
    assert rule, "Add a rule for this route to access_rules/."
    attempt = rule(company)
    allowed = attempt.succeeds.split()
    written = company.database.execute(EVERYTHING_WRITTEN).fetchone()

    assert problem(send(company.anonymous, route, attempt)) == (401, "UNAUTHENTICATED", None)
    for name in set(PEOPLE) - set(allowed):
        reply = send(getattr(company, name), route, attempt)
        assert status_of(reply, route) in (403, 404), (name, reply)
    for stranger in company.strangers:
        check_stranger(company, stranger, route, attempt)
    assert company.database.execute(EVERYTHING_WRITTEN).fetchone() == written

    for name in (each for each in PEOPLE if each in allowed):
        reply = send(getattr(company, name), route, attempt, headers=attempt.headers)
        assert status_of(reply, route) < 300, (name, reply)
        assert name != "planner" or "vault:" not in text_of(reply)
        if route.method != "GET" and name != "admin":
            attempt = rule(company)


def check_stranger(company, stranger, route, attempt):
    reply = send(stranger, route, attempt)
    status, allowed = status_of(reply, route), attempt.succeeds.split()
    if route.method == "GET" and ("outsider" in allowed or attempt.shared):
        assert status == 200 or (status == 403 and (stranger is company.other_planner or attempt.shared))
        assert not [each for each in company.secrets if re.search(rf"{each}(?!\d)", text_of(reply))]
    elif attempt.shared:
        assert status in (400, 403, 409), reply
    else:
        known = attempt.names or str(attempt.id)
        unknown = unknown_like(known)
        control = send(stranger, route, attempt, swap=(known, unknown))
        assert status in (400, 403, 404), reply
        assert (reply.status, re.sub(rf"\b{known}\b", unknown, text_of(reply))) == (
            control.status,
            text_of(control),
        )


def test_a_route_without_a_rule_is_noticed():
    assert rule_for(all_routes()[0]._replace(action="Something.new")) is None
    assert rule_for(PLANNER_ROUTES[0]._replace(path="/api/v1/something-new")) is None


def test_no_rule_is_left_over_and_no_url_escapes_the_rules():
    assert access_rules.all_rules().keys() == set(map(access_rules.name_of, ROUTES))
    served = set(map(path_of_pattern, urls.urlpatterns[:-1]))
    assert served - {route.path for route in ROUTES} == {"/api/docs", "/api/schema"}
