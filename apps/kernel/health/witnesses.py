"""The last few callers to succeed on a resource, and when. They speak against another's bad news."""

from collections.abc import Iterator
from typing import TypeAlias

from apps.kernel.health.agreement import MOST_WITNESSES, Who
from apps.kernel.model.counters import SEPARATOR

Witnesses: TypeAlias = dict[str, int]
"""By `name_of`, the latest last."""

_MOST_OF_A_TENANT = MOST_WITNESSES + 1
_MOST = 20


def name_of(who: Who) -> str:
    return SEPARATOR.join(who) if who[1] else who[0]


def is_wanted(witnesses: Witnesses, who: Who) -> bool:
    """Whether there are so few that this one is worth storing at once."""
    return len(witnesses) < _MOST_OF_A_TENANT and name_of(who) not in witnesses


def remember(witnesses: Witnesses, who: Who, now: int) -> None:
    """One tenant's many users do not push the other tenants out."""
    witnesses.pop(name_of(who), None)
    witnesses[name_of(who)] = now
    own = [name for name in witnesses if name.partition(SEPARATOR)[0] == who[0]]
    if len(own) > _MOST_OF_A_TENANT:
        del witnesses[own[0]]
    elif len(witnesses) > _MOST:
        del witnesses[next(iter(witnesses))]


def since(witnesses: Witnesses, earliest: int) -> Iterator[tuple[Who, int]]:
    for name, at in witnesses.items():
        if at >= earliest:
            tenant, _, user = name.partition(SEPARATOR)
            yield (tenant, user), at
