"""What finished work is charged: its reported usage, or else what its outcome implies."""

from collections.abc import Collection
from operator import attrgetter

from msgspec.structs import replace

from apps.kernel.model.admission import AdmissionState, Line, Lines
from apps.kernel.model.money import to_nanos
from apps.kernel.model.prices import MOST_MONEY, too_dear
from apps.kernel.model.problems import invalid
from apps.kernel.model.records import Charge
from apps.kernel.model.requests import Outcome, Report, Usage
from apps.kernel.model.units import (
    CACHED,
    PARTS,
    PASSED,
    Amounts,
    BuiltIn,
    added,
    check_parts,
    check_units,
    own,
    passed_on,
    stated_in,
    with_passed,
)

STATE_AFTER: dict[Outcome, AdmissionState] = {
    "SUCCESS": "COMPLETED",
    "DECLINED": "COMPLETED",
    "FAILURE": "FAILED",
    "RATE_LIMITED": "FAILED",
    "CALLER_ERROR": "FAILED",
    "TIMEOUT": "UNKNOWN",
    "UNKNOWN": "UNKNOWN",
}

_PARTS = frozenset(PARTS)
_resource_of = attrgetter("resource")


def lines_used(estimate: Lines, report: Report, units: Collection[str]) -> Lines:
    """Gives `estimate` itself when that is the charge."""
    has_failed = STATE_AFTER[report.outcome] == "FAILED" and not report.is_crash
    if report.resource_id and report.resource_id not in map(_resource_of, estimate):
        raise invalid("resourceId", f"This admission holds no resource {report.resource_id!r}.")
    if not report.usage and not has_failed:
        return estimate
    usages = _by_resource(estimate, report.usage, units)
    used: Lines = ()
    for line in estimate:
        default = replace(line, money=0, amounts={}) if has_failed else line
        used += (_reported(default, usages[line.resource]) if line.resource in usages else default,)
    return _with_dependencies(estimate, used, usages) if len(used) > 1 else used


def nothing_used(estimate: Lines) -> Lines:
    return tuple(Line(line.resource, 0, 0, 0, 0, line.currency) for line in estimate)


def charges_between(before: Lines | None, after: Lines) -> list[Charge]:
    charges = []
    for line in after if before is None else map(_less, after, before):
        if line.quantity or line.money or line.amounts:
            charges.append(Charge(line.resource, line.quantity, line.money, line.currency, line.amounts))
    return charges


def _less(new: Line, old: Line) -> Line:
    amounts = added(new.amounts, old.amounts, -1)
    return replace(new, quantity=new.quantity - old.quantity, money=new.money - old.money, amounts=amounts)


def _by_resource(
    estimate: Lines, usages: tuple[Usage, ...], units: Collection[str]
) -> dict[str, dict[int, Usage]]:
    """Each entry under its place in the report."""
    found: dict[str, dict[int, Usage]] = {}
    for index, usage in enumerate(usages):
        line = _line_meant(estimate, usage.resource_id)
        if line is None:
            detail = f"Name one of the resources that it held: {', '.join(map(_resource_of, estimate))}."
            raise invalid(f"usage[{index}].resourceId", detail)
        if usage.amounts:  # A unit may have been retired since the grant.
            check_units(f"usage[{index}].", usage, {*units, *line.amounts})
        found.setdefault(line.resource, {})[index] = usage
    return found


def _line_meant(estimate: Lines, resource: str | None) -> Line | None:
    """With no resource named, the only one that was asked for."""
    meant = None
    for line in estimate:
        if line.resource == resource or (resource is None and line.asked):
            if meant:
                return None
            meant = line
    return meant


def _reported(default: Line, usages: dict[int, Usage]) -> Line:
    """Several entries for one resource add up. What none of them states stays as in `default`."""
    stated: Amounts = {}
    paid: Amounts = {}
    quantity = money = None
    paid_requests, has_unpaid = 0, False
    for usage in usages.values():
        amounts = stated_in(usage)
        stated = _together(stated, amounts) if stated else amounts
        if usage.quantity is not None:
            quantity = (quantity or 0) + usage.quantity
        if usage.cost is None:
            has_unpaid = True
        else:  # It has paid for its own requests and amounts.
            money, paid = (money or 0) + to_nanos(usage.cost), added(paid, amounts)
            paid_requests += 1 if usage.quantity is None else usage.quantity
    used = _with_estimate(stated, default.amounts)
    if not _PARTS.isdisjoint(used):
        check_parts(f"usage[{max(usages)}].", usages[max(usages)], used)
    requests = default.quantity if quantity is None else quantity
    if default.price and has_unpaid and (stated or quantity is not None):
        unpaid = added(used, paid, -1) if paid else used
        unpaid_requests = requests - paid_requests if requests > paid_requests else 0
        priced = default.price.of(unpaid_requests, with_passed(unpaid) if default.fed_by else unpaid)
        money = (money or 0) + priced
    if money and money >= MOST_MONEY:
        raise too_dear(f"usage[{max(usages)}]")
    return Line(
        default.resource,
        requests,
        quantity if default.asked and quantity is not None else default.asked,
        default.slots,
        default.money if money is None else money,
        default.currency,
        None,
        used,
        0,
        0,
        default.most_output if used else 0,
    )


def _together(first: Amounts, second: Amounts) -> Amounts:
    """With the zeros that either states."""
    return {unit: first.get(unit, 0) + second.get(unit, 0) for unit in first | second}


def _with_estimate(stated: Amounts, estimate: Amounts) -> Amounts:
    """A unit that is left out keeps its estimate, and a part keeps as much of it as its whole has room for.
    But reported input was read from a cache only if the report says so, since that makes it cheaper."""
    if estimate.keys() <= stated.keys() and all(stated.values()):
        return stated
    used = {unit: amount for unit, amount in stated.items() if amount}
    for unit, amount in estimate.items():
        if unit.removeprefix(PASSED) in stated:
            continue
        if part := PARTS.get(unit):
            room = stated.get(part.whole, estimate.get(part.whole, 0)) - _taken_beside(part, used)
            amount = 0 if unit == CACHED and part.whole in stated else min(amount, room)
        if amount > 0:
            used[unit] = amount
    return used


def _taken_beside(part: BuiltIn, used: Amounts) -> int:
    alike = (each for each in PARTS.values() if (each.whole, each.split) == (part.whole, part.split))
    return sum(used.get(each.id, 0) for each in alike)


def _with_dependencies(estimate: Lines, used: Lines, usages: dict[str, dict[int, Usage]]) -> Lines:
    sources = {line.resource: line.amounts for line in used}
    return tuple(
        _fed(line, held, sources, usages.get(held.resource, {}))
        if held.fed_by and not usages.keys().isdisjoint(held.fed_by)
        else line
        for held, line in zip(estimate, used, strict=True)
    )


def _fed(used: Line, estimate: Line, sources: dict[str, Amounts], usages: dict[int, Usage]) -> Line:
    """A dependency takes what its dependants really used, but for what is reported of itself."""
    passed: Amounts = {}
    for source, paths in (estimate.fed_by or {}).items():
        passed = added(passed, passed_on(sources[source], paths))
    stated = {PASSED + unit for usage in usages.values() for unit in stated_in(usage)}
    amounts = own(used.amounts) | {unit: amount for unit, amount in passed.items() if unit not in stated}
    money = used.money
    if estimate.price and all(usage.cost is None for usage in usages.values()):
        money = estimate.price.of(used.quantity, with_passed(amounts))
        if money >= MOST_MONEY:
            raise too_dear("usage")
    return replace(used, money=money, amounts=amounts, most_output=estimate.most_output if amounts else 0)
