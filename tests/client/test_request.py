import json
import pickle
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from capacity_client import Admission, ApiError, Client, Deferred, LeaseLost
from capacity_client.request import Options, Request


def sent(**fields):
    return json.loads(Request(fields, Options(None, None, None)).body)


def test_fields_the_client_has_never_heard_of_pass_through_in_camel_case():
    body = sent(capability="check", parent_id="p", retry_budget={"max_attempts": 2}, user_id=None)
    del body["idempotencyKey"]
    assert body == {"op": "admit", "capability": "check", "parentId": "p", "retryBudget": {"maxAttempts": 2}}


def test_the_callers_own_references_are_untouched():
    references = {"order_id": "7", "cost": 1.5, "nested_keys": {"stay_put": None}}
    assert sent(capability="check", references=references)["references"] == references


def test_a_single_resource_takes_the_fields_that_describe_it():
    body = sent(resource="llm", input_tokens=10, estimated_duration_ms=timedelta(seconds=2), priority="LOW")
    assert body["requirements"] == [{"resourceId": "llm", "inputTokens": 10, "estimatedDurationMs": 2000}]
    assert body["priority"] == "LOW"


@pytest.mark.parametrize(
    ("amount", "text"),
    [(Decimal("1E-7"), "0.0000001"), (0.1 + 0.2, "0.3"), (1e-07, "0.0000001"), (3, "3"), ("0.10", "0.10")],
)
def test_money_is_sent_as_a_plain_decimal_string(amount, text):
    assert sent(resource="llm", cost=amount)["requirements"][0]["cost"] == text


def test_a_deadline_may_be_a_time_from_now():
    before = datetime.now(UTC)
    deadline = datetime.fromisoformat(sent(resource="llm", deadline=timedelta(hours=1))["deadline"])
    assert before <= deadline - timedelta(hours=1) <= datetime.now(UTC)


def test_an_id_may_be_a_uuid():
    assert sent(resource="llm", execution_id=UUID(int=1))["executionId"] == str(UUID(int=1))


def test_each_request_gets_its_own_key_unless_the_caller_has_one():
    assert sent(resource="llm")["idempotencyKey"] != sent(resource="llm")["idempotencyKey"]
    assert sent(resource="llm", idempotency_key="mine")["idempotencyKey"] == "mine"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"resource": "a", "capability": "b"}, "only one of"),
        ({"resource": "a", "dry_run": True}, "client.dry_run"),
        ({"resource": "a", "deadline": "2030-01-01T00:00:00"}, "time zone"),
        ({"resource": "a", "quantity": float("nan")}, "Out of range"),
        ({"resource": "a", "max_cost": [1]}, "amount of money"),
        ({"resource": "a", "max_wait_ms": "5s"}, "max_wait_ms"),
        ({"resource": "a", "user_id": "\ud800"}, "surrogates"),
    ],
)
def test_what_cannot_be_sent_fails_in_the_caller(fields, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        sent(**fields)


@pytest.mark.parametrize(
    ("url", "key"),
    [("localhost:8000", "k"), ("http://", "k"), ("http://h:port", "k"), ("http://h", ""), ("http://h", None)],
)
def test_a_bad_address_or_key_is_refused_at_once(url, key):
    with pytest.raises(ValueError, match=r"url|key|Port"):
        Client(url, key)


@pytest.mark.parametrize("seconds", ["3", 0, -1, float("nan"), timedelta(0)])
def test_a_senseless_time_limit_is_refused_rather_than_ignored(seconds):
    with pytest.raises(ValueError, match="timeout must be"):
        Client("http://127.0.0.1", "key").admit(resource="a", timeout=seconds)
    with pytest.raises(ValueError, match="retry_for must be"):
        Client("http://127.0.0.1", "key", retry_for=seconds)


def test_a_bad_key_is_never_quoted():
    with pytest.raises(ValueError, match="key must be") as raised:
        Client("http://127.0.0.1", "secret\nvalue")
    assert "secret" not in str(raised.value)


def test_errors_survive_pickling():
    admission = Admission(
        {
            "admissionId": "a",
            "state": "DEFERRED",
            "reason": "QUEUE_FULL",
            "limitedBy": {"kind": "K", "id": "i"},
        }
    )
    problem = {"status": 400, "code": "INVALID_INPUT", "detail": "No.", "field": "cost"}
    for error in (Deferred(admission), LeaseLost(admission, "LEASE_EXPIRED"), ApiError(problem)):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy)) == (type(error), str(error))
