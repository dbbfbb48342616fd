"""Every cent that a caller reported is charged, and the balances are those cents."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from chaos.history import History


def usage_is_charged(history: History) -> Iterator[str]:
    """The last report that was accepted decides. A lease that ran out with none costs its estimate."""
    for work in history.works:
        trail = history.trail(work)
        reported = [
            each.cents
            for each in work.exchanges
            if each.cents is not None and each.state in ("COMPLETED", "FAILED", "UNKNOWN", "CANCELLED")
        ]
        owed = reported[-1] if reported else work.cents if history.has_run_out(work) else 0
        charged = sum(each.cents for each in trail)
        if charged != owed:
            yield f"{work} cost {owed} cents, but was charged {charged}."


def balances_add_up(history: History) -> Iterator[str]:
    recorded = defaultdict[str, Decimal](Decimal)
    for record in history.records:
        recorded[record.tenant] += record.cents
    for tenant, consumed, reserved in history.balances:
        if consumed != recorded[tenant] or reserved:
            yield f"{tenant} shows {consumed} cents and {reserved} held; its records say {recorded[tenant]}."
    yield from history.differences
