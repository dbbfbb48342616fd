"""A call makes as many queries for many rows as for few. These run in this process, to count them."""

from unittest.mock import Mock

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.api.routing import path_of
from apps.attention import feed
from apps.configuration.kinds import KINDS, LISTED
from apps.insights.rollups import keeper
from tests.api import access_rules
from tests.api.access_rules.people import member
from tests.api.access_rules.raises import open_request
from tests.api.company import Company, fresh
from tests.api.operations import all_routes

READS = [route for route in all_routes() if route.method == "GET" and not route.path.endswith("/export")]


def add_rows(company, count):
    """To every list, and to the history and the grants of one resource."""
    path = f"/resources/{company.own}"
    for _ in range(count):
        for kind in LISTED:
            access_rules.made(company, kind)
        member(company), open_request(company), company.planner.admit(company.own)
        company.admin.patch(path, {"name": fresh("name")})
        company.admin.post(f"{path}/grants", {"username": company.person()["username"], "role": "viewer"})


def queries(company, caller, method, path, body=None):
    with company.stack.orm(), CaptureQueriesContext(connection) as made:
        client = Client(headers={"Authorization": f"Bearer {caller.key}"})
        reply = getattr(client, method)(path, *([body, "application/json"] if body else []))
    assert reply.status_code == 200 or (reply.status_code == 403 and caller is not company.admin), (
        path,
        reply.content,
    )
    return len(made)


@pytest.fixture(scope="module")
def company(stacks):
    """On a database of its own, since an admin's lists are to start short."""
    with stacks(web=1) as stack:
        stack.admin_key = stack.key(role="admin")
        yield Company(stack)


def test_reading_more_rows_makes_no_more_queries(company, monkeypatch):
    # A report first rolls up whatever has happened meanwhile, and the feed numbers it.
    # That depends on the time and not on the rows.
    catch_up, number = keeper.catch_up, feed.number
    monkeypatch.setattr(keeper, "catch_up", lambda most_seconds: True)
    paths = [
        f"{route.path.replace('{id}', company.own)}?{access_rules.rule_for(route)(company).query}"
        for route in READS
        if "{id}" not in route.path or route.path.startswith("/api/v1/resources/")
    ]
    counts = []
    for count in (1, 4):
        add_rows(company, count)
        with company.stack.orm():
            assert catch_up(60)
            monkeypatch.setattr(feed, "number", Mock(return_value=number()))
        callers = {"admin": company.admin, "owner": company.owner}
        counts.append(
            {
                (name, path): queries(company, each, "get", path)
                for name, each in callers.items()
                for path in paths
            }
        )
    assert counts[0] == counts[1]


def test_editing_more_objects_makes_no_more_queries(company):
    kind = KINDS["resource"]
    ids = [access_rules.made(company, kind) for _ in range(8)]

    def edit(count):
        body = {"ids": ids[:count], "set": {"name": fresh("name")}}
        edited = queries(company, company.owner, "patch", f"/api/v1{path_of(kind)}", body)
        change = company.owner.get("/changes?limit=1")["results"][0]
        assert change["objectCount"] == count
        return edited, queries(company, company.owner, "get", f"/api/v1/changes/{change['id']}")

    edit(1)
    assert edit(2) == edit(8)
