"""The jobs that wait for a turn. Tenants take it in rotation, so nobody stands behind another's flood."""

from collections import OrderedDict, deque
from collections.abc import Hashable

from apps.admission.turn.jobs import Job

OPERATIONS_A_TURN = 1000
_OPERATIONS_A_VISIT = 200
"""While other tenants wait too. A larger batch is never split."""
_NEVER_HALVED, _MOST_TAKEN_EARLY = 12, 400


class Backlog:
    def __init__(self) -> None:
        self._lines = OrderedDict[Hashable, deque[Job]]()
        self._cut_short: list[Hashable] = []
        self._took_all = False
        self._waiting = self._last_taken = 0
        """In operations."""

    def __bool__(self) -> bool:
        return bool(self._lines)

    @property
    def is_worth_taking_early(self) -> bool:
        """Once as many wait as the last turn took. Not in a flood, or a newcomer would miss a long turn."""
        return self._last_taken <= self._waiting and _NEVER_HALVED <= self._waiting <= _MOST_TAKEN_EARLY

    def add(self, job: Job) -> None:
        job.size = job.size or len(job.ids) or 1
        self._waiting += job.size
        self._line_of(job).append(job)

    def put_back(self, jobs: list[Job]) -> None:
        for job in reversed(jobs):
            self._waiting += job.size
            self._line_of(job).appendleft(job)

    def take_half(self) -> list[Job]:
        """Of all the calls under way. Callers who ask again as soon as they are answered form two groups, and
        one's calls are read while the other's commit. That saves the most when the groups are of a size."""
        half = (self._waiting + self._last_taken + 1) // 2
        return self.take(min(OPERATIONS_A_TURN, max(_NEVER_HALVED, half)))

    def take(self, most: int = OPERATIONS_A_TURN) -> list[Job]:
        """One turn's worth, without those that nobody waits for any more."""
        for whose in self._cut_short:  # Only now, so that they go behind whoever came during their turn.
            self._lines.move_to_end(whose)
        self._cut_short.clear()
        jobs: list[Job] = []
        room = most
        for whose, line in list(self._lines.items()):
            if jobs and line[0].size > room:
                break
            share = _OPERATIONS_A_VISIT if len(self._lines) > 1 or jobs else room
            while line and share > 0 and (line[0].size <= room or not jobs):
                job = line.popleft()
                self._waiting -= job.size
                if not job.future.done():
                    jobs.append(job)
                    room, share = room - job.size, share - job.size
            if line:
                self._cut_short.append(whose)
            else:
                del self._lines[whose]
        self._took_all, self._last_taken = not self._lines, most - room
        return jobs

    def top_up(self, jobs: list[Job]) -> None:
        """Add those that have come since `jobs` were taken, if that turn had room for everyone."""
        if self._took_all and self._lines:
            later, self._lines, self._waiting = self._lines, OrderedDict(), 0
            for job in (*jobs, *(each for line in later.values() for each in line)):
                self.add(job)
            jobs[:] = self.take()

    def _line_of(self, job: Job) -> deque[Job]:
        whose = job.key.caller.tenants if job.key else "the service itself"
        if whose not in self._lines:
            self._lines[whose] = deque()
        return self._lines[whose]
