"""Callers who state too little, too much or nothing of what they will use of a rate."""

from random import Random

import pytest
from msgspec.structs import replace

from apps.kernel.model.requests import Report, Usage
from apps.kernel.simulation.run import Job
from tests.kernel.simulation.scenario import hardly_waits, resource, run, stream

MODEL = [resource(slots=None, type="LLM", capacity={"outputTokensPerMinute": 80_000})]
SECONDS = 200


@pytest.fixture(autouse=True)
def every_call_uses_about_300_tokens(monkeypatch):
    random, finish = Random(1), Job._finish

    def report_usage(job, admission, report, is_useful):
        finish(job, admission, Report(usage=(Usage(output_tokens=random.randint(200, 400)),)), is_useful)

    monkeypatch.setattr(Job, "_finish", report_usage)


def stating(tokens, name, **fields):
    made = stream(name, 5000, "LOGNORMAL", **fields)
    made["request"]["requirements"][0]["outputTokens"] = tokens
    return made


@pytest.mark.parametrize(("light", "priority"), [("b", None), ("a-chat", "HIGH")])
@pytest.mark.parametrize(("stated", "part"), [(0, 0.9), (100, 0.9), (1000, 0.8)])
def test_a_batchs_wrong_estimates_hold_up_no_light_work(stated, part, light, priority):
    """What running calls have stated in excess fills a part of the window until they report."""
    streams = [stating(stated, "a", backlog=150), stating(300, light, perSecond=1, priority=priority)]
    batch, chat = run(streams, SECONDS, resources=MODEL).streams.values()
    assert hardly_waits(chat), chat
    assert batch.started >= part * (80_000 / 300 * SECONDS / 60 - chat.started)


def test_a_chat_with_no_estimate_goes_ahead_of_a_batch():
    streams = [stating(300, "a", backlog=150), stating(0, "b", perSecond=1)]
    assert hardly_waits(run(streams, 400, resources=MODEL).streams["b"])


def test_tenants_share_a_rate_by_what_they_use_and_are_told_when_they_will_start():
    streams = [stating(tokens, name, backlog=60) for name, tokens in {"a": 0, "b": 60, "c": 900}.items()]
    outcome = run(streams, 600, resources=MODEL)
    started = [each.started for each in outcome.streams.values()]
    assert max(started) <= 1.15 * min(started)
    assert outcome.report.estimate_error <= 0.10


@pytest.mark.parametrize("stated", [0, 100])
def test_a_burst_with_wrong_estimates_does_not_fill_the_window_of_light_work(stated):
    streams = [stating(stated, "a", backlog=600, fromMs=20_000), stating(300, "b", perSecond=1)]
    resources = [MODEL[0] | {"type": "API"}]
    assert hardly_waits(run(streams, 120, resources=resources).streams["b"])


def test_estimates_hold_for_prompts_of_many_sizes_with_one_ceiling_for_output(monkeypatch):
    random, send = Random(2), Job.__init__

    def with_any_prompt(job, source, name, request, *rest):
        asked = replace(request.requirements[0], input_tokens=1 + int(random.lognormvariate(6.5, 1)))
        send(job, source, name, replace(request, requirements=(asked,)), *rest)

    monkeypatch.setattr(Job, "__init__", with_any_prompt)
    resources = [resource(slots=None, type="LLM", capacity={"tokensPerMinute": 600_000})]
    batch = stream("a", 500, backlog=150)
    batch["request"]["requirements"][0]["outputTokens"] = 2000
    assert run([batch], SECONDS, resources=resources).report.estimate_error <= 0.10
