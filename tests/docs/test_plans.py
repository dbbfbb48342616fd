"""The examples of the page on plans, run as they are printed."""

import json
import re

import pytest

from apps.kernel.plans.shapes import Candidates, Claim, Replan
from tests.docs.manual import blocks, text_of
from tests.docs.test_examples import abridged, configuration_in
from tests.docs.test_reference import fields_of

PAGE = "docs/plans.md"


@pytest.fixture(scope="module")
def running(stacks):
    with stacks() as stack:
        yield stack


@pytest.fixture
def stack(running):
    running.apply(configuration_in(PAGE))
    yield running
    running.reset()


def test_the_python_example_prints_what_its_comments_say(stack):
    ((_, code),), printed, called = blocks(text_of(PAGE), "python"), [], []
    names = {
        "url": stack.url,
        "key": stack.key("acme"),
        "call_service": lambda resource, item: called.append(resource),
        "print": lambda *values: printed.append(" ".join(map(str, values))),
    }
    exec(code, names)
    assert printed == re.findall(r"  # (.*)", code)
    assert called == ["compliance-api"] * 19


def test_the_calls_are_answered_as_shown(stack):
    planner, ids = stack.caller(stack.key("acme")), {}
    examples = [code for _, code in blocks(text_of(PAGE), "http", "json")]
    assert examples
    for call, shown in zip(examples[::2], map(json.loads, examples[1::2]), strict=True):
        line, _, body = re.sub(r"\{(\w+Id)\}", lambda name: ids[name[1]], call).partition("\n")
        answer = planner.request(*line.split(), body.encode() or None).json
        assert abridged(answer, shown) == shown, answer
        ids.update(answer.get("admissions", [answer])[0])


def test_every_field_of_a_plan_is_named():
    named = set(re.findall(r"\w+", text_of(PAGE) + text_of("docs/planner-api.md")))
    assert fields_of(Candidates) | fields_of(Claim) | fields_of(Replan) <= named
