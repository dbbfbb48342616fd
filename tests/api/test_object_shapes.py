"""Every field of every kind, through the API. The samples come from the schema, so new ones are in them."""

import pytest
from django.test import Client

from apps.api.routing import path_of
from apps.configuration import shapes
from apps.configuration.kinds import LISTED
from tests.support import samples
from tests.support.governance import command


@pytest.fixture
def call(db):
    """Has a second person approve whatever needs it."""
    keys = (command("key", "create", "--role=admin").strip() for _ in range(2))
    author, second = (Client(headers={"Authorization": f"Bearer {key}"}) for key in keys)

    def call(method, path, body=None):
        reply = getattr(author, method)(f"/api/v1{path}", *([body, "application/json"] if body else []))
        if reply.status_code == 202:
            assert second.post(f"{reply['Location']}/approve", {}, "application/json").status_code == 200
            return call("get", f"{path}/{body['id']}" if method == "post" else path)
        assert reply.status_code in (200, 201), reply.content
        return reply.json()

    return call


@pytest.fixture
def full(call):
    """By kind: an object with every field set, whose references exist."""
    data = samples.configuration(LISTED)
    lists = {kind: data[kind.key] for kind in LISTED}
    for kind, objects in lists.items():
        for each in objects[:-1]:
            call("post", path_of(kind), each)
    return {kind: objects[-1] for kind, objects in lists.items()}


def assert_holds(answer, kind, sent):
    expected = shapes.in_full(shapes.read(sent, kind.shape))
    assert expected.keys() >= {key for key, value in sent.items() if value is not None}
    assert {key: answer.get(key) for key in expected} == expected


def test_what_is_created_is_read_and_listed_and_can_be_sent_back(call, full):
    for kind, sent in full.items():
        path = f"{path_of(kind)}/{sent['id']}"
        created, read = call("post", path_of(kind), sent), call("get", path)
        [listed] = call("get", f"{path_of(kind)}?q={sent['id']}")["results"]
        for answer in (created, read, listed):
            assert_holds(answer, kind, sent)
        assert call("patch", path, created) == read


def test_every_field_can_be_patched_in_and_out(call, full):
    for kind, sent in full.items():
        path = f"{path_of(kind)}/{sent['id']}"
        bare = {
            key: sent[key]
            for key in ("id", "type", "resources", "rules", "limit", "period", "currency")
            if key in sent
        }
        call("post", path_of(kind), bare)
        assert_holds(call("patch", path, sent), kind, sent)
        cleared = call("patch", path, dict.fromkeys(sent) | bare)
        assert {key: value for key, value in cleared.items() if key in sent} == shapes.in_full(
            shapes.read(bare, kind.shape)
        )
        call("delete", path)
