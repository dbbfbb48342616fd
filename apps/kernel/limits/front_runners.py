"""Who has been running ahead of a rate, and so must leave room for the others for one window.

A caller runs ahead once it is 5% of the limit beyond what half of the rate would have given it. A caller is
one user and agent, at one priority of one tenant. Where a tenant's work at one priority runs ahead together
and none of its callers does alone, all of that work counts. Among several floods none gets half of the
rate, so a caller also counts for as long as it has a tenth of the limit waiting, or is over its share.
"""

from apps.kernel.model.admission import Admission

_PART_OF_RATE = 0.5
_LEAD = 0.05
_FEW = 16
_EXPLAINED = "!"
"""After a group's name: one of its callers runs ahead alone."""


class FrontRunners:
    def __init__(self) -> None:
        self._paid_at: dict[str, float] = {}
        self._ahead_until: dict[str, int] = {}

    def includes(self, admission: Admission, now: int) -> bool:
        until = self._ahead_until
        if not until:
            return False
        group, caller = _names(admission)
        return now < until.get(caller, 0) or until.get(group + _EXPLAINED, 0) <= now < until.get(group, 0)

    def has_any(self, now: int) -> bool:
        return any(now < until for until in self._ahead_until.values())

    def note(self, admission: Admission, cost_ms: float, window_ms: int, now: int) -> None:
        """`cost_ms` is how long the whole rate takes to give what it was granted."""
        if len(self._paid_at) > _FEW:
            self._paid_at = {name: at for name, at in self._paid_at.items() if at > now}
        group, caller = _names(admission)
        for name, marks in ((group, (group,)), (caller, (caller, group + _EXPLAINED))):
            lead_ms = max(0, self._paid_at.get(name, 0) - now)
            self._paid_at[name] = now + min(lead_ms + cost_ms / _PART_OF_RATE, window_ms)
            if lead_ms * _PART_OF_RATE >= _LEAD * window_ms:
                self._mark(marks, now + window_ms, now)

    def note_backlog(self, admission: Admission, cost_ms: float, window_ms: int, now: int) -> None:
        """`cost_ms` is how long the whole rate takes to give what its caller has waiting."""
        caller, until = _names(admission)[1], now + window_ms // 12
        if cost_ms >= 2 * _LEAD * window_ms and self._ahead_until.get(caller, 0) < until:
            self._mark((caller,), until, now)

    def note_excess(self, admission: Admission, window_ms: int, now: int) -> None:
        """Its tenant has had more than its share."""
        for name in _names(admission):
            self._mark((name,), max(now + window_ms // 12, self._ahead_until.get(name, 0)), now)

    def refund(self, admission: Admission, cost_ms: float) -> None:
        """It used less than its estimate."""
        for name in self._paid_at.keys() & _names(admission) if self._paid_at else ():
            self._paid_at[name] -= cost_ms / _PART_OF_RATE

    def _mark(self, names: tuple[str, ...], until: int, now: int) -> None:
        if names[0] not in self._ahead_until:
            self._ahead_until = {each: at for each, at in self._ahead_until.items() if at > now}
        self._ahead_until.update(dict.fromkeys(names, until))

    def step_back(self, shift_ms: int) -> None:
        self._paid_at = {name: at - shift_ms for name, at in self._paid_at.items()}
        self._ahead_until = {name: at - shift_ms for name, at in self._ahead_until.items()}

    def dump(self) -> tuple[dict[str, float], dict[str, int]]:
        return self._paid_at, self._ahead_until

    def load(self, value: list[dict[str, int]]) -> None:
        self._paid_at, self._ahead_until = dict(value[0]), dict(value[1])


def group_name(admission: Admission) -> str:
    return f"{admission.tenant}\n{admission.priority}"


def _names(admission: Admission) -> tuple[str, str]:
    group = group_name(admission)
    return group, f"{group}\n{admission.user or ''}\n{admission.request.agent_id or ''}"
