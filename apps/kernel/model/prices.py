"""What use of a resource costs, in nanos."""

from msgspec import Struct

from apps.kernel.model.money import NANOS, to_nanos
from apps.kernel.model.problems import Problem, invalid
from apps.kernel.model.schema import Cost, LongPrompt
from apps.kernel.model.units import BUILT_IN, INPUT, PARTS, Amounts
from apps.kernel.model.values import MAX_COUNT

MILLION = 10**6
MOST_MONEY = MAX_COUNT * NANOS
"""No charge reaches it, as no amount that can be written does. So no sum of charges overflows."""


class Price(Struct, frozen=True, array_like=True, gc=False):
    """For one request, and for a million of each unit. That of a part is on top of its whole's."""

    request: int
    per_million: dict[str, int]
    long_above: int = 0
    long: dict[str, int] | None = None
    """In place of `per_million`, for a long prompt."""

    def of(self, quantity: int, amounts: Amounts) -> int:
        """Of several requests at once, the average prompt decides whether they are long."""
        rates, millionths = self.per_million, 0
        if self.long is not None and amounts.get(INPUT, 0) > self.long_above * max(1, quantity):
            rates = self.long
        for unit in amounts:
            if unit in rates:
                millionths += amounts[unit] * rates[unit]
        return quantity * self.request + (-(-millionths // MILLION) if millionths > 0 else 0)


def price_of(cost: Cost) -> Price:
    stated, long = stated_prices(cost), cost.long_prompt
    request = to_nanos(cost.per_request or "0")
    if long is None:
        return Price(request, _on_top(stated))
    others = {unit: price for unit, price in stated.items() if not _has_field(long, unit)}
    return Price(request, _on_top(stated), long.above_tokens, _on_top(others | _named_prices(long)))


def stated_prices(cost: Cost) -> dict[str, int]:
    """For a million of each unit that it names."""
    return (
        {unit: to_nanos(price) * MILLION for unit, price in (cost.per_unit or {}).items()}
        | {unit: to_nanos(price) for unit, price in (cost.per_million or {}).items()}
        | _named_prices(cost)
    )


def too_dear(field: str) -> Problem:
    return invalid(field, f"At its price this comes to {MAX_COUNT:,} or more, which no charge may.")


def _has_field(prices: Cost | LongPrompt, unit: str) -> bool:
    return unit in BUILT_IN and hasattr(prices, BUILT_IN[unit].price)


def _named_prices(prices: Cost | LongPrompt) -> dict[str, int]:
    return {
        unit.id: to_nanos(price) * (1 if unit.price.startswith("per_million") else MILLION)
        for unit in BUILT_IN.values()
        if (price := getattr(prices, unit.price, None))
    }


def _on_top(stated: dict[str, int]) -> dict[str, int]:
    rates = dict(stated)
    for part in PARTS.values():
        whole = stated.get(part.whole, 0)
        rates[part.id] = stated.get(part.id, stated.get(part.priced_as, whole)) - whole
    return {unit: rate for unit, rate in rates.items() if rate}
