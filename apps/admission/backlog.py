"""The jobs that wait for a turn. Tenants take it in rotation, so nobody stands behind another's flood."""

from collections import OrderedDict, deque
from collections.abc import Hashable

from apps.admission.jobs import Job

OPERATIONS_A_TURN = 1000
"""The job that reaches this is the turn's last."""
_OPERATIONS_A_VISIT = OPERATIONS_A_TURN // 2


class Backlog:
    def __init__(self) -> None:
        self._lines = OrderedDict[Hashable, deque[Job]]()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, job: Job) -> None:
        self._line_of(job).append(job)

    def put_back(self, jobs: list[Job]) -> None:
        for job in reversed(jobs):
            self._line_of(job).appendleft(job)

    def take(self) -> list[Job]:
        """One turn's worth, without those that nobody waits for any more."""
        jobs, operations = [], 0
        while self._lines and operations < OPERATIONS_A_TURN:
            whose, line = self._lines.popitem(last=False)
            enough = min(operations + _OPERATIONS_A_VISIT, OPERATIONS_A_TURN)
            while line and operations < enough:
                job = line.popleft()
                if not job.future.done():
                    jobs.append(job)
                    operations += job.size
            if line:
                self._lines[whose] = line
        return jobs

    def _line_of(self, job: Job) -> deque[Job]:
        whose = job.key.caller.tenants if job.key else "the service itself"
        if whose not in self._lines:
            self._lines[whose] = deque()
        return self._lines[whose]
