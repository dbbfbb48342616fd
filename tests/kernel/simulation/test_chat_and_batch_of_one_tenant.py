"""One tenant has a chat and a batch, and another has a batch too."""

import pytest

from tests.kernel.simulation.scenario import hardly_waits, resource, run, stream


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_chat_does_not_repay_what_its_own_batch_took_first(seed):
    streams = [
        stream("a", 7000, "UNIFORM", backlog=256, fromMs=20_000),
        stream("c", 3400, "UNIFORM", backlog=256, fromMs=20_000, priority="BACKGROUND"),
        stream("a-chat", 2700, "UNIFORM", perSecond=2.1, priority="HIGH"),
    ]
    assert hardly_waits(run(streams, 130, seed, resources=[resource(slots=32)]).streams["a-chat"])


@pytest.mark.parametrize("floods", ["c", "cd"])
def test_its_batch_repays_what_the_chat_takes(floods):
    streams = [
        *(stream(name, 1000, backlog=40) for name in "a" + floods),
        stream("a-chat", 1000, perSecond=2.5, priority="HIGH"),
    ]
    assert run(streams, 150).api.shares["a"] == pytest.approx(1 / (1 + len(floods)), abs=0.02)


def test_a_new_pool_is_not_taken_for_light_work_while_few_of_its_jobs_have_ended():
    streams = [
        stream("a", 8365, backlog=384, fromMs=45_000),
        stream("c", 6193, backlog=79, fromMs=45_000, priority="BACKGROUND"),
        stream("a-chat", 2850, "LOGNORMAL", perSecond=1.2, priority="HIGH"),
    ]
    runs = (run(streams, 65, seed, resources=[resource(slots=48)]) for seed in range(1, 7))
    assert max(each.streams["a-chat"].wait_max_ms for each in runs) <= 2000


def calls(name, tokens, **fields):
    made = stream(name, 800, "LOGNORMAL", **fields)
    made["request"]["requirements"][0]["inputTokens"] = tokens
    return made


@pytest.mark.parametrize("seed", [3, 6])
@pytest.mark.parametrize("capacity", [{"tokensPerMinute": 450_000}, {"requestsPerSecond": 8}])
def test_a_chat_just_under_its_tenants_share_has_room_for_its_peaks(capacity, seed):
    streams = [
        calls("a", 2000, count=150),
        *(calls(name, 2000, backlog=10) for name in "bc"),
        calls("a-chat", 1000, perSecond=2.15, priority="HIGH"),
    ]
    resources = [resource(slots=None, type="LLM", capacity=capacity)]
    assert hardly_waits(run(streams, 300, seed, resources=resources).streams["a-chat"])


def test_both_batches_are_told_whose_share_the_chat_comes_from():
    streams = [
        *(stream(name, 800, backlog=40) for name in "ac"),
        stream("a-chat", 800, perSecond=1.4, priority="HIGH"),
    ]
    resources = [resource(slots=None, type="LLM", capacity={"requestsPerMinute": 300})]
    assert run(streams, 200, resources=resources).report.estimate_error <= 0.1
