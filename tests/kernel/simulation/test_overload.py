from statistics import median

import pytest

from tests.kernel.simulation.scenario import SEEDS, resource, run, stream


def bands(outcome):
    return [at for at, event, _ in outcome.report.events if event == "BAND_CHANGED"]


@pytest.mark.parametrize("retries", ["NEVER", "AT_ONCE"])
@pytest.mark.parametrize("load", [2, 5, 10])
def test_goodput_holds_past_saturation(load, retries):
    streams = [
        stream(
            "a", 1000, "LOGNORMAL", perSecond=5 * load, deadlineMs=8000, retries=retries, retryEveryMs=500
        ),
        stream("b", 1000, "LOGNORMAL", perSecond=0.3, deadlineMs=8000),
    ]
    options = {"resources": [resource(slots=5)], "measureFromMs": 10_000}
    controlled = run(streams, 45, load, **options)
    assert controlled.api.goodput >= 0.95
    assert set(controlled.streams["b"].outcomes) <= {"COMPLETED", "OPEN"}
    assert run(streams, 45, load, first_come=True, **options).api.goodput < 0.3


def test_shedding_by_band_leaves_no_slot_idle_and_spares_a_light_tenant():
    streams = [stream("a", 500, perSecond=100), stream("b", 500, perSecond=2)]
    outcome = run(streams, 30, resources=[resource(queue={"maxDepth": 200})], measureFromMs=1000)
    assert outcome.api.utilisation >= 0.99
    assert outcome.streams["a"].outcomes["DEFERRED"] > 2000
    assert set(outcome.streams["b"].outcomes) <= {"COMPLETED", "OPEN"}
    assert len(bands(outcome)) == 3


def test_load_hovering_at_a_threshold_does_not_flap():
    def hover(policy):
        streams = [stream("a", 500, backlog=52), stream("b", 500, perSecond=8)]
        return run(streams, 60, resources=[resource(queue={"maxDepth": 100})], policy=policy)

    assert len(bands(hover({}))) == 1
    assert len(bands(hover({"hysteresisPercent": 1, "dwellMs": 1}))) > 3


def test_full_use_with_a_short_queue_stays_normal():
    for seed in SEEDS[:2]:
        outcome = run([stream("a", backlog=18)], 10, seed, resources=[resource(queue={"maxDepth": 10})])
        assert (outcome.api.utilisation, bands(outcome)) == (1, [])


@pytest.mark.parametrize("mean_ms", [400, 2000])
@pytest.mark.parametrize("judged_from_ms", [35_000, 75_000], ids=["after the fall", "after the return"])
def test_an_adaptive_limit_follows_a_hidden_capacity_within_thirty_seconds(mean_ms, judged_from_ms):
    fall = [{"resource": "api", "fromMs": 5000, "untilMs": 45_000, "hiddenCapacity": 10}]

    def goodput(is_adaptive):
        return run(
            [stream("a", mean_ms, "UNIFORM", backlog=60)],
            judged_from_ms // 1000 + 10,
            resources=[resource(slots=50, adaptive=is_adaptive)],
            incidents=fall,
            measureFromMs=judged_from_ms,
        ).api

    adaptive = goodput(True)
    assert adaptive.goodput >= 0.85
    assert adaptive.peak <= 50
    if judged_from_ms < 45_000:
        assert goodput(False).goodput < 0.85


def test_a_chain_admits_at_the_rate_of_its_narrowest_link():
    chain = [
        resource("agent", None, capacity={"requestsPerSecond": 100}, dependsOn=["api"]),
        resource("api", None, capacity={"requestsPerSecond": 50}, dependsOn=["db"]),
        resource("db", None, capacity={"requestsPerSecond": 20}),
    ]
    assert run([stream("a", needs="agent", backlog=100)], 10, resources=chain).streams["a"].started == 200


@pytest.mark.parametrize("tenants", ["a", "ab"])
@pytest.mark.parametrize("slots", [8, 50])
def test_failures_that_have_nothing_to_do_with_load_leave_an_adaptive_resource_busy(slots, tenants):
    outcome = run(
        [stream(name, 1000, "UNIFORM", backlog=2 * slots) for name in tenants],
        40,
        resources=[resource(slots=slots, adaptive=True)],
        incidents=[{"resource": "api", "fromMs": 0, "failureRate": 0.02}],
    )
    assert outcome.streams["a"].outcomes["FAILED"] > 0
    assert outcome.api.utilisation >= 0.85


def test_a_spike_may_queue_for_longer_than_a_standing_backlog():
    flood = stream("a", 4000, "LOGNORMAL", perSecond=30, deadlineMs=30_000, fromMs=20_000)
    steady = stream("a-steady", 4000, "LOGNORMAL", perSecond=6, deadlineMs=30_000)
    runs = [run([flood, steady], 180, seed, resources=[resource(slots=40)]) for seed in (1, 2, 3)]
    waits = [each for outcome in runs for each in outcome.streams["a"].waits_over_time]
    early = median(wait for at, wait in waits if 30_000 <= at < 50_000)
    late = median(wait for at, wait in waits if 100_000 <= at < 160_000)
    assert early > 1.3 * late
