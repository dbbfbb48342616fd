"""No tenant sees, spends or starves another's share."""

from collections import Counter
from collections.abc import Iterator

from chaos.checks.limits import HOLDING
from chaos.history import History
from chaos.limits import GREEDY, MODEST

_LEAST_GRANTS = 40
_LEAST_SHARE = 0.33
"""Equal weights give a half. The modest tenant has a sixth of the callers, and would get that by arrival."""


def are_apart(history: History) -> Iterator[str]:
    for work in history.works:
        for attempt in work.intrusions:
            if attempt.status != 404:
                yield f"Another tenant's {attempt.op} of {work} was answered {attempt.status}."
        if others := {each.tenant for each in history.trail(work)} - {work.tenant}:
            yield f"{work} is recorded for {others.pop()}."


def are_served(history: History) -> Iterator[str]:
    """Of what was granted while both tenants waited.

    Shares are of slot time, which a fault can stretch for either, so a fair part of the grants also passes.
    """
    waiting: dict[str, set[str]] = {GREEDY: set(), MODEST: set()}
    grants, slot_ms = Counter[str](), Counter[str]()
    granted_at: dict[str, int] = {}
    for record in history.records:
        work, admission_id = history.work_of.get(record.admission_id), record.admission_id
        if not work or "contested" not in work.slots:
            continue
        if record.action == "grant" and all(waiting.values()):
            grants[work.tenant] += 1
            granted_at[admission_id] = record.at
        elif record.state not in HOLDING and admission_id in granted_at:
            slot_ms[work.tenant] += max(1, record.at - granted_at.pop(admission_id))
        (waiting[work.tenant].add if record.state == "QUEUED" else waiting[work.tenant].discard)(admission_id)
    if grants.total() >= _LEAST_GRANTS and all(
        each[MODEST] < _LEAST_SHARE * each.total() for each in (grants, slot_ms)
    ):
        yield f"While both waited, the grants were {dict(grants)} and the slot time {dict(slot_ms)} ms."
