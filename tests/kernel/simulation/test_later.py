from pathlib import Path

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from apps.kernel.model.schema import Configuration
from apps.kernel.simulation.run import simulate
from apps.kernel.simulation.workload import Workload

EXAMPLES = Path(__file__).parents[3] / "examples" / "workloads"


def example(name, **changes):
    data = yaml.safe_load((EXAMPLES / name).read_text()) | changes
    return msgspec.convert(data.pop("configuration"), Configuration), msgspec.convert(data, Workload)


def streams(configuration, workload):
    return {each.id: each for each in simulate(configuration, workload).streams}


@pytest.mark.parametrize("seed", [1, 2])
def test_placing_the_batch_by_the_forecast_halves_the_peaks_wait_and_misses_no_deadline(seed):
    configuration, workload = example("daily-peak.yaml", seed=seed)
    at_once = replace(workload, streams=tuple(replace(each, start=None) for each in workload.streams))
    placed, control = streams(configuration, workload), streams(configuration, at_once)
    assert placed["peak"].received == control["peak"].received == placed["peak"].started > 2000
    assert 2 * placed["peak"].wait_p95_ms <= control["peak"].wait_p95_ms > 0
    assert placed["batch"].on_time == placed["batch"].received == 4 * 300


def test_a_reservation_has_room_ready_for_a_launch_beside_long_jobs():
    configuration, workload = example("reserved-launch.yaml")
    kept, control = (streams(configuration, each) for each in (workload, replace(workload, reservations=())))
    assert kept["launch"].wait_max_ms < 1000
    assert control["launch"].wait_max_ms > 60_000
    assert kept["nightly"].started == 20
    assert kept["nightly"].last_end_ms > 3 * 3_600_000
