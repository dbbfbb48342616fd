"""A burst on a model whose provider counts by the second, and whose first calls are slow to reach it."""

from random import Random

import msgspec
import pytest

from apps.kernel.kernel import Setting
from apps.kernel.model.requests import AdmissionRequest, Report
from apps.kernel.model.schema import Configuration, Published
from apps.kernel.simulation.world import Client, World
from tests.kernel.desk import MINUTE, SECOND, resource
from tests.kernel.simulation import scenario

BEGAN = 10**12
REQUEST = msgspec.convert({"requirements": [{"resourceId": "api", "inputTokens": 100}]}, AdmissionRequest)


class Call(Client):
    def __init__(self, world, lag_ms, reply_ms):
        super().__init__("acme", REQUEST)
        self.world, self.lag_ms, self.reply_ms = world, lag_ms, reply_ms

    def started(self, admission):
        self.arrived_ms = admission.started_at + self.lag_ms - BEGAN
        self.world.at(
            BEGAN + self.arrived_ms + self.reply_ms, lambda: self.world.complete(admission, Report())
        )


def arrivals_ms(capacity, lags_ms, reply_ms):
    resources = [{"id": "api", "type": "LLM", "capacity": capacity}]
    configuration = msgspec.convert({"tenants": [{"id": "acme"}], "resources": resources}, Configuration)
    world = World(Published(1, configuration), BEGAN, Setting())
    calls = [Call(world, lag_ms, reply_ms) for lag_ms in lags_ms]
    for number, call in enumerate(calls):
        world.at(BEGAN + 2 * number, lambda call=call: world.ask(call))
    world.run_until(BEGAN + MINUTE)
    return sorted(call.arrived_ms for call in calls)


@pytest.mark.parametrize("reply_ms", [10, 200, 900, 4000])
@pytest.mark.parametrize(
    ("a_second", "capacity"),
    [(10, {"requestsPerMinute": 600}), (3, {"requestsPerMinute": 180}), (10, {"tokensPerMinute": 60_000})],
)
def test_no_second_is_overfilled_when_the_first_calls_lag(a_second, capacity, reply_ms):
    for most_ms in range(0, 901, 100):
        random = Random(most_ms)
        first = [random.randint(random.choice([0, most_ms]), most_ms) for _ in range(a_second)]
        arrivals = arrivals_ms(
            capacity, first + [random.randint(0, 20) for _ in range(60 - a_second)], reply_ms
        )
        assert min(b - a for a, b in zip(arrivals, arrivals[a_second:], strict=False)) > SECOND, most_ms
        assert arrivals[-1] + reply_ms <= 1.3 * ((60 // a_second - 1) * SECOND + reply_ms), most_ms


@pytest.mark.parametrize("reply_ms", [50, 300, 1000, 5000])
@pytest.mark.parametrize("a_second", [2, 10, 25])
@pytest.mark.parametrize("seconds", [2, 3, 4, 7, 24])
def test_a_burst_of_any_length_ends_in_time_even_from_a_cold_start(seconds, a_second, reply_ms):
    """The caller takes 0.25 s to send its first call, which a burst of two seconds cannot make up."""
    lags_ms = [min(reply_ms, 200)] * a_second + [0] * (seconds - 1) * a_second
    arrivals = arrivals_ms({"requestsPerMinute": 60 * a_second}, lags_ms, reply_ms)
    assert min(b - a for a, b in zip(arrivals, arrivals[a_second:], strict=False)) > SECOND
    assert (
        250 * (seconds > 2) + arrivals[-1] + reply_ms
        <= 1.3 * ((seconds - 1) * SECOND + reply_ms) + 2 * a_second
    )


@pytest.fixture
def desk(new_desk):
    return new_desk(resources=[resource(type="LLM", capacity={"requestsPerMinute": 600})])


@pytest.mark.parametrize(("ended_ms", "goes_ms"), [(100, 1201), (600, 1601), (1200, 1925)])
def test_a_burst_goes_on_a_second_after_its_first_calls_have_ended_even_through_a_restart(
    desk, ended_ms, goes_ms
):
    *first, last, waiter = desk.ask_many(11, "api")
    desk.attend(waiter, *desk.ask_many(49, "api"))
    for each in first:
        desk.complete(each)
    desk.restart()
    desk.pass_time(ended_ms)
    desk.complete(last)
    desk.restart()
    desk.pass_time(2 * SECOND)
    assert desk.stored(waiter).started_at - desk.started_at == goes_ms


@pytest.mark.parametrize("other", [{"tenant": "globex"}, {"priority": "HIGH"}])
def test_other_work_does_not_wait_for_a_bursts_first_calls_to_end(desk, other):
    desk.attend(*desk.ask_many(30, "api"))
    desk.pass_time(400)
    desk.attend(chat := desk.ask("api", **other))
    desk.pass_time(SECOND)
    assert desk.stored(chat).started_at - desk.started_at == 1100


@pytest.mark.parametrize("reply_ms", [100, 3000])
def test_a_burst_of_calls_of_unknown_length_is_told_when_it_starts(reply_ms):
    resources = [scenario.resource(slots=None, type="LLM", capacity={"requestsPerMinute": 600})]
    outcome = scenario.run([scenario.stream("a", reply_ms, "FIXED", count=60)], 20, resources=resources)
    assert outcome.report.estimate_error <= 0.1


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_steady_flood_is_never_taken_for_a_new_burst(seed):
    flood = scenario.stream("a", 1000, "LOGNORMAL", backlog=30)
    light = scenario.stream("b", 1000, "LOGNORMAL", priority="HIGH", perSecond=3.3)
    for each, tokens in ((flood, 3000), (light, 900)):
        each["request"]["requirements"][0]["inputTokens"] = tokens
    capacity = {"tokensPerMinute": 900_000, "requestsPerMinute": 660}
    resources = [scenario.resource(slots=None, type="LLM", capacity=capacity)]
    a, b = scenario.run([flood, light], 120, seed, resources=resources).streams.values()
    assert b.wait_p95_ms <= 600
    assert 3000 * a.started >= 0.93 * (2 * 900_000 - 900 * b.started)
