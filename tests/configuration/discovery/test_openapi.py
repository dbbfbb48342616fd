import json

import msgspec
import pytest
import yaml

from apps.configuration.discovery.found import Found, id_for
from apps.configuration.discovery.openapi import found_in
from apps.kernel.model.problems import Problem

DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Gestão de Leads"},
    "paths": {
        "/leads": {
            "parameters": [{"name": "page"}],
            "get": {"operationId": "list", "summary": "All the\nleads 🙂"},
            "post": {"operationId": "list"},
        },
        "/leads/{id}": {"delete": {"responses": {"204": {"description": "Gone"}}}},
        "/other": {"$ref": "other.yaml"},
    },
}


@pytest.mark.parametrize("text", [json.dumps(DOCUMENT, indent="\t"), "\ufeff" + yaml.safe_dump(DOCUMENT)])
def test_each_operation_is_a_capability_of_one_resource(text):
    found = found_in(text.encode())
    assert [each.id for each in found.resources] == ["gestao-de-leads"]
    assert [(each.name, each.idempotent) for each in found.capabilities] == [
        ("All the leads 🙂", True),
        ("POST /leads", False),
        ("DELETE /leads/{id}", True),
    ]
    assert found.capabilities[0].id == "gestao-de-leads.list"
    assert msgspec.json.decode(msgspec.json.encode(found), type=Found) == found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no OpenAPI"),
        ("resources: []", "no OpenAPI"),
        ('{"openapi": ', "not valid"),
        ("openapi: 3.1.0", "no title"),
        ("a: " + "[" * 200 + "]" * 200, "nested"),
    ],
    ids=["empty", "another file", "cut short", "untitled", "deep"],
)
def test_what_is_no_document_is_refused_with_its_cause(text, words):
    with pytest.raises(Problem, match=words):
        found_in(text.encode())


def test_names_that_simplify_alike_get_different_ids():
    assert len({id_for(each) for each in ("a/b", "a b", "a-b", "é", "è", "x" * 200, "x" * 201)}) == 7
