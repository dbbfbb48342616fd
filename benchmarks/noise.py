"""How much of the machine went to programs that are no part of the benchmark."""

import time
from contextlib import suppress

import psutil


class Noise:
    def __init__(self) -> None:
        self._started, self._used_s = time.monotonic(), _others_cpu_s()

    def percent_of_a_core(self) -> float:
        return max(0, 100 * (_others_cpu_s() - self._used_s) / (time.monotonic() - self._started))


def _others_cpu_s() -> float:
    machine, ours_s = psutil.cpu_times(), 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            ours_s += used.user + used.system + used.children_user + used.children_system
    return machine.user + machine.nice + machine.system - ours_s
