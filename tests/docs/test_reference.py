"""A field that the product takes or gives is in the manual: written as code, beside others of its object."""

import re

import msgspec
import pytest

from apps.api.planner.bodies import Ask
from apps.kernel.model.answers import Answer
from apps.kernel.model.plan_requests import Candidates, Claim, Replan
from apps.kernel.model.requests import Report
from apps.kernel.model.schema import Configuration
from apps.kernel.simulation.workload import Workload
from tests.docs.manual import PAGES, blocks, prose, text_of


def names_on(text):
    """In a code span, or as a key in an example."""
    spans = " ".join(re.findall(r"`([^`]+)`", prose(text)))
    examples = " ".join(code for _language, code in blocks(text, "json", "yaml", "http"))
    return {*re.findall(r"\w+", spans), *re.findall(r'(\w+)"?:', examples)}


def missing(shape, texts):
    pages = list(map(names_on, texts))
    _, components = msgspec.json.schema_components([shape])
    return {
        f"{name}.{field}"
        for name, each in components.items()
        for fields in [set(each.get("properties", ()))]
        for field in fields
        if not any(field in page and len(page & fields) >= min(2, len(fields)) for page in pages)
    }


def test_a_mere_word_or_a_field_of_something_else_does_not_count():
    class Parcel(msgspec.Struct):
        size: int
        weight: int
        colour: str
        owner: str

    pages = ["It has a `size` and a `weight`, and any colour.", "A key has an `owner`."]
    assert missing(Parcel, pages) == {"Parcel.colour", "Parcel.owner"}


@pytest.mark.parametrize("shape", [Ask, Answer, Report, Configuration, Workload, Candidates, Claim, Replan])
def test_every_field_is_named(shape):
    assert missing(shape, [text_of(page) for page in PAGES if page.parent.name == "docs"]) == set()
