import pytest

from benchmarks import workload
from benchmarks.figures import Figure, percentile
from benchmarks.load import Target, WrongAnswer, generate


def test_a_figure_is_judged_by_its_median():
    assert not Figure("Rate", [1, 20, 21], "x", at_least=20).missed
    assert str(Figure("Rate", [1, 19, 99], "x", at_least=20)).endswith("target at least 20: MISSED")
    assert Figure("Wait", [1, 51, 52], "ms", at_most=50).missed


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(200, 0, -1), percent) for percent in (50, 99, 100)] == [100, 198, 200]


def test_the_generator_counts_only_cycles_that_the_service_charged_for(new_stack):
    stack = new_stack()
    stack.apply(workload.CONFIGURATION)
    key = stack.key(workload.TENANT)
    load = generate(Target(stack.url, key), workload.cycle, connections=4, seconds=0.2)
    assert stack.caller(key).get(f"/api/v1/quotas/{workload.QUOTA}/balance")["consumed"] == load.cycles > 0
    assert len(load.latencies_s) == 2 * load.cycles

    stack.apply({"quotas": [{"id": workload.QUOTA, "limit": 0, "period": "TOTAL"}]})
    with pytest.raises(WrongAnswer, match="Expected ADMITTED"):
        generate(Target(stack.url, key), workload.cycle, connections=1, seconds=0.2)
