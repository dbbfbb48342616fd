"""An item's sentences, in the reader's language."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, Literal, TypeAlias

from django.utils.translation import gettext

from apps.attention.cause import evidence_of
from apps.attention.models import Item

Unit: TypeAlias = Literal["time", "duration", "amount", "plain"]
Show: TypeAlias = Callable[[Unit, Any, str], str]
"""Writes a value of that unit. An amount is money if the third argument names a currency."""

_CENT = Decimal("0.01")


def unit_of(key: str) -> Unit:
    if key.endswith("At"):
        return "time"
    if key.endswith("Ms"):
        return "duration"
    return "amount" if key in ("limit", "consumed") or key.endswith("Amount") else "plain"


def plainly(unit: Unit, value: Any, currency: str) -> str:
    if unit == "duration":
        return f"{value / 1000:g} s" if value < 60_000 else str(timedelta(seconds=value // 1000))
    return f"{value} {currency}" if unit == "amount" and currency else str(value)


class _Shown(dict[str, str]):
    def __init__(self, evidence: Mapping[str, Any], show: Show) -> None:
        self._evidence, self._show = evidence, show

    def __missing__(self, key: str) -> str:
        value = self._evidence.get(key)
        if value is None:
            return "—"
        unit, currency = unit_of(key), self._evidence.get("currency") or ""
        return self._show(unit, _in_cents(value) if unit == "amount" and currency else value, currency)


def _in_cents(amount: Any) -> Any:
    """An amount under a cent stays exact."""
    exact = Decimal(str(amount))
    return amount if abs(exact) < _CENT or not exact % _CENT else str(exact.quantize(_CENT, ROUND_HALF_UP))


def say(item: Item, message: str, show: Show = plainly) -> str:
    """`message` is the item's title, summary or policy."""
    return gettext(message) % _Shown(item.evidence, show) if message else ""


def who_can_change(item: Item) -> str:
    if item.owner:
        return gettext("The team of %(owner)s") % {"owner": item.owner}
    if item.tenant and not evidence_of(item).is_shared:
        return gettext("The owners of %(tenant)s") % {"tenant": item.tenant}
    return gettext("The platform's owners")
