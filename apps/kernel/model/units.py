"""Units, and amounts of them: the one form that use has, from the request to the report.

The built-in units are the rows of `BUILT_IN`. The configuration's `units` add to them.
"""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple, Protocol, TypeAlias

from apps.kernel.model.problems import invalid

Amounts: TypeAlias = dict[str, int]
"""By the id of a unit. What is stored has no zeros. One may be shared, so it is never changed in place."""

Weights: TypeAlias = tuple[tuple[str, int], ...]
"""The units that a limit counts: each with 1, or with -1 for a part that it leaves out."""

INPUT, OUTPUT, CACHED = "inputTokens", "outputTokens", "cachedTokens"
TOKENS: Weights = ((INPUT, 1), (OUTPUT, 1))
PASSED = ">"
"""Before a unit's id, in the amounts of a dependency: that much was used of a resource that depends on it.
It counts for the dependency alone, so that no total has it twice."""


class BuiltIn(NamedTuple):
    id: str
    price: str = ""
    """The field of a `cost` that prices it, if it has one of its own."""
    whole: str = ""
    """The unit that it is a part of."""
    split: str = ""
    """The parts of a whole that have this in common do not overlap."""
    priced_as: str = ""
    """Whose price a part has if it has none of its own. By default, its whole's."""


BUILT_IN = {
    unit.id: unit
    for unit in (
        BuiltIn(INPUT, "per_million_input_tokens"),
        BuiltIn(OUTPUT, "per_million_output_tokens"),
        BuiltIn(CACHED, "per_million_cached_tokens", INPUT, "cache"),
        BuiltIn("cacheWriteTokens", "per_million_cache_write_tokens", INPUT, "cache"),
        BuiltIn(
            "longCacheWriteTokens", "per_million_long_cache_write_tokens", INPUT, "cache", "cacheWriteTokens"
        ),
        BuiltIn("audioInputTokens", whole=INPUT, split="medium"),
        BuiltIn("imageInputTokens", whole=INPUT, split="medium"),
        BuiltIn("audioOutputTokens", whole=OUTPUT, split="medium"),
        BuiltIn("imageOutputTokens", whole=OUTPUT, split="medium"),
        BuiltIn("searches", "per_search"),
        BuiltIn("images"),
        BuiltIn("audioSeconds"),
        BuiltIn("characters"),
    )
}
PARTS = {unit.id: unit for unit in BUILT_IN.values() if unit.whole}


class Stating(Protocol):
    """A requirement, a worst case, an entry of usage or a booking. Some built-in units are its fields."""

    @property
    def amounts(self) -> Amounts | None: ...


@cache
def fields_of(kind: type) -> tuple[tuple[str, str], ...]:
    """The units that such a Struct has a field for, each with that field."""
    named = ((unit, re.sub("(?=[A-Z])", "_", unit).lower()) for unit in BUILT_IN)
    return tuple(each for each in named if hasattr(kind, each[1]))


def amounts_of(stating: Stating) -> Amounts:
    """Of an estimate or a booking, where 0 and silence are the same."""
    amounts = {}
    for unit, name in fields_of(type(stating)):
        if amount := getattr(stating, name):
            amounts[unit] = amount
    if stating.amounts:
        amounts |= {unit: amount for unit, amount in stating.amounts.items() if amount}
    return amounts


def stated_in(stating: Stating) -> Amounts:
    """Of an entry of usage, with the zeros that it says outright."""
    amounts = {}
    for unit, name in fields_of(type(stating)):
        if (amount := getattr(stating, name)) is not None:
            amounts[unit] = amount
    return amounts | stating.amounts if stating.amounts else amounts


def added(first: Amounts, second: Amounts, times: int = 1) -> Amounts:
    total = dict(first)
    for unit, amount in second.items():
        total[unit] = total.get(unit, 0) + times * amount
    return {unit: amount for unit, amount in total.items() if amount}


def counted(weights: Weights, amounts: Amounts) -> int:
    total = 0
    for unit, weight in weights:
        if unit in amounts:
            total += weight * amounts[unit]
    return total


def passed_on(amounts: Amounts, paths: int) -> Amounts:
    """What a dependency takes of them. What was itself passed on reaches it from its own source."""
    return {PASSED + unit: paths * amount for unit, amount in own(amounts).items()}


def own(amounts: Amounts) -> Amounts:
    """As they count in a total over several resources."""
    return {unit: amount for unit, amount in amounts.items() if not unit.startswith(PASSED)}


def with_passed(amounts: Amounts) -> Amounts:
    """As they count for their one resource."""
    passed = {unit[1:]: amount for unit, amount in amounts.items() if unit.startswith(PASSED)}
    return added(own(amounts), passed)


def weights_with_passed(weights: Weights) -> Weights:
    return (*weights, *((PASSED + unit, weight) for unit, weight in weights))


def check_units(within: str, stating: Stating, known: Collection[str]) -> None:
    """`within` is the path of the object, with its dot."""
    fields = dict(fields_of(type(stating)))
    for unit in stating.amounts or ():
        if unit not in known:
            raise invalid(f"{within}amounts.{unit}", unknown(unit, known))
        if unit in fields and getattr(stating, fields[unit]):
            raise invalid(f"{within}amounts.{unit}", f"It is also given as `{unit}`. Give it once.")


def unknown(unit: str, known: Collection[str]) -> str:
    nearest = get_close_matches(unit, known, n=1)
    hint = f"The nearest known is `{nearest[0]}`." if nearest else "Declare it under `units`."
    return f"There is no unit `{unit}`. {hint}"


def check_parts(within: str, stating: Stating, amounts: Amounts) -> None:
    """`amounts` are what `stating` comes to, with whatever it left to an estimate."""
    taken: dict[tuple[str, str], int] = {}
    for unit in PARTS.values():
        if amount := amounts.get(unit.id):
            taken[unit.whole, unit.split] = together = taken.get((unit.whole, unit.split), 0) + amount
            if together > amounts.get(unit.whole, 0):
                field = f"amounts.{unit.id}" if unit.id in (stating.amounts or ()) else unit.id
                detail = f"It is a part of `{unit.whole}`, and the parts cannot exceed the whole."
                raise invalid(within + field, detail)
