"""Requests that wait for their time. They are in no queue, and on no meter."""

from collections.abc import Iterator

from apps.kernel.model.admission import OUTSIDE_WINDOW, Admission
from apps.kernel.structures.timers import Timers


class Scheduled:
    def __init__(self) -> None:
        self.by_id: dict[str, Admission] = {}
        self.by_tenant: dict[str, dict[str, Admission]] = {}
        self.timers: Timers[str] = Timers()

    def add(self, admission: Admission) -> None:
        self.by_id[admission.id] = self.by_tenant.setdefault(admission.tenant, {})[admission.id] = admission
        self.timers.set(admission.id, admission.scheduled_for)

    def remove(self, admission_id: str) -> Admission | None:
        if admission := self.by_id.pop(admission_id, None):
            del self.by_tenant[admission.tenant][admission_id]
            self.timers.clear(admission_id)
        return admission

    def due(self, now: int) -> Iterator[Admission]:
        """Each is taken out as it is given."""
        return filter(None, map(self.remove, self.timers.due(now)))

    def look_again(self, now: int) -> None:
        """At those that wait for a window, which an edit may have moved."""
        for admission in self.by_id.values():
            if admission.verdict and admission.verdict.reason == OUTSIDE_WINDOW:
                self.timers.set(admission.id, now)
