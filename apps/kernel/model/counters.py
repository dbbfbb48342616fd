"""How a counter of a calendar period is stored: its key, its value, and the rank by which it is found.

There may be one for every user or run there has ever been, so none is kept in memory for long.
"""

from math import floor, log2
from typing import Any, NamedTuple, TypeAlias

from apps.kernel.model.limits import Limit, Scope

SEPARATOR = "\x1f"
"""Joins the parts of a cell's key. No id or name may hold a control character."""
ON_DEMAND = "~"
"""What the key of a cell begins with if it is read only when work needs it. It sorts after every other."""
PLAN_PREFIX = f"plan{SEPARATOR}"
RESERVATION_PREFIX = f"reservation{SEPARATOR}"

_RANKS_A_DOUBLING = 64
_LOWEST_RANK = -(2**15)


StoredCell: TypeAlias = tuple[str, int, Any]
"""Its key, when it expires, and its value."""


class StoredCounter(NamedTuple):
    starts_at: int
    consumed: int
    warned_at: int = 0
    refused_at: int = 0
    forgone: int = 0
    """What was given back beyond what was charged. It is added to `consumed`, the sum of the records."""


Listing: TypeAlias = tuple[str, str, int]
"""The columns by which the fullest counters of a limit are found: its identity, the tenant and the rank."""


def counter_key(limit: Limit, scope: Scope) -> str:
    return ON_DEMAND + SEPARATOR.join((limit.identity, *scope))


def scope_in(key: str) -> Scope:
    return tuple(key.split(SEPARATOR)[1:])


def rank_of(limit: Limit, fullness: float) -> int:
    """In steps of about 1%. It follows the amount used, so that editing the limit leaves it right."""
    if fullness <= 0:
        return _LOWEST_RANK
    return floor(_RANKS_A_DOUBLING * log2(fullness * (limit.amount or 1)))
