"""The calls that skip the router must be answered as the rest are."""

import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from tests.api.company import Company, problem


@pytest.fixture(scope="module")
def company(stacks):
    with stacks() as stack:
        stack.admin_key = stack.key(role="admin")
        yield Company(stack)


def test_the_headers_are_those_of_a_routed_call(company):
    direct = company.planner.admit(company.own)
    routed = company.planner.read(direct)
    assert sorted(direct.headers) == sorted(routed.headers)
    assert [direct.headers[name] for name in ("content-type", "cache-control")] == [
        "application/json",
        "no-store",
    ]


def ask(company, number, more="", *, is_chunked=False):
    body = json.dumps({"requirements": [{"resourceId": company.own}], "executionId": f"run-{number}"})
    head = f"Host: localhost\r\nAuthorization: Bearer {company.planner.key}\r\n{more}"
    chunked = f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    rest = chunked if is_chunked else f"Content-Length: {len(body)}\r\n\r\n{body}"
    return f"POST /api/v1/admissions HTTP/1.1\r\n{head}{rest}".encode()


def answers_to(company, *calls):
    with socket.create_connection(("127.0.0.1", urlsplit(company.stack.url).port), timeout=20) as connection:
        connection.sendall(b"".join(calls))
        return connection.makefile("rb").read()


def test_calls_sent_ahead_of_their_answers_are_answered_in_order_until_one_closes(company):
    received = answers_to(company, ask(company, 1), ask(company, 2), ask(company, 3, "Connection: close\r\n"))
    assert re.findall(rb"run-\d|connection: close", received) == [
        b"run-1",
        b"run-2",
        b"connection: close",
        b"run-3",
    ]


@pytest.mark.parametrize("rest", ["/complete", "{id}/complete/", "{id}/finish", "{id}/complete/again"])
def test_a_path_that_is_nearly_one_of_them_ends_nothing(company, rest):
    admission = company.planner.admit(company.own)
    path = "/api/v1/admissions/" + rest.format(id=admission["admissionId"])
    assert problem(company.stack.caller(company.planner.key).post(path))[0] == 404
    assert company.planner.act(admission, "cancel")["state"] == "CANCELLED"


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_call_that_offers_another_protocol_is_answered_with_its_body_read(company, is_chunked):
    received = answers_to(
        company,
        ask(company, 1, "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n", is_chunked=is_chunked),
        ask(company, 2, "Connection: close, upgrade\r\nUpgrade: h2c\r\n", is_chunked=is_chunked),
    )
    assert re.findall(rb"HTTP/1.1 \d+|run-\d", received) == [
        b"HTTP/1.1 200",
        b"run-1",
        b"HTTP/1.1 200",
        b"run-2",
    ]
