"""What finished work is charged: its reported usage, or else what its outcome implies."""

from msgspec.structs import replace

from apps.kernel.admission import Line, Lines, State
from apps.kernel.journal import Charge
from apps.kernel.money import to_nanos
from apps.kernel.problems import invalid
from apps.kernel.requests import Outcome, Report, Usage

STATE_AFTER: dict[Outcome, State] = {
    "SUCCESS": "COMPLETED",
    "DECLINED": "COMPLETED",
    "FAILURE": "FAILED",
    "RATE_LIMITED": "FAILED",
    "CALLER_ERROR": "FAILED",
    "TIMEOUT": "UNKNOWN",
    "UNKNOWN": "UNKNOWN",
}


def lines_used(estimate: Lines, report: Report) -> Lines:
    """Gives `estimate` itself when that is the charge."""
    has_failed = STATE_AFTER[report.outcome] == "FAILED"
    if report.resource_id and all(line.resource != report.resource_id for line in estimate):
        raise invalid("resourceId", f"This admission holds no resource {report.resource_id!r}.")
    if not report.usage and not has_failed:
        return estimate
    usages = _by_resource(estimate, report.usage)
    used = []
    for line in estimate:
        default = replace(line, money=0, input_tokens=0, output_tokens=0) if has_failed else line
        reported = [_reported(default, usage) for usage in usages.get(line.resource, ())]
        used.append(_summed(reported) if reported else default)
    return tuple(used)


def nothing_used(estimate: Lines) -> Lines:
    return tuple(Line(line.resource, 0, 0, 0, 0, line.currency) for line in estimate)


def charges_between(before: Lines | None, after: Lines) -> list[Charge]:
    charges = []
    for old, new in zip(before or nothing_used(after), after, strict=True):
        change = (
            new.quantity - old.quantity,
            new.input_tokens - old.input_tokens,
            new.output_tokens - old.output_tokens,
            new.cached_tokens - old.cached_tokens,
            new.money - old.money,
        )
        if any(change):
            charges.append(Charge(new.resource, *change, new.currency))
    return charges


def _by_resource(estimate: Lines, usages: tuple[Usage, ...]) -> dict[str, list[Usage]]:
    asked = [line.resource for line in estimate if line.asked]
    found: dict[str, list[Usage]] = {}
    for index, usage in enumerate(usages):
        resource = usage.resource_id or (asked[0] if len(asked) == 1 else None)
        if resource is None or all(line.resource != resource for line in estimate):
            held = ", ".join(line.resource for line in estimate)
            raise invalid(f"usage[{index}].resourceId", f"Name one of the resources that it held: {held}.")
        if (usage.cached_tokens or 0) > (usage.input_tokens or 0):
            raise invalid(
                f"usage[{index}].cachedTokens",
                "Cached tokens are part of `inputTokens`, so cannot exceed them.",
            )
        found.setdefault(resource, []).append(usage)
    return found


def _reported(default: Line, usage: Usage) -> Line:
    quantity = default.quantity if usage.quantity is None else usage.quantity
    has_tokens = usage.input_tokens is not None or usage.output_tokens is not None
    input_tokens = (usage.input_tokens or 0) if has_tokens else default.input_tokens
    output_tokens = (usage.output_tokens or 0) if has_tokens else default.output_tokens
    cached_tokens = usage.cached_tokens or 0
    if usage.cost is not None:
        money = to_nanos(usage.cost)
    elif default.price and (has_tokens or usage.quantity is not None):
        money = default.price.of(quantity, input_tokens, output_tokens, cached_tokens)
    else:
        money = default.money
    return replace(
        default,
        quantity=quantity,
        asked=quantity if default.asked and usage.quantity is not None else default.asked,
        money=money,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cached_tokens=cached_tokens,
    )


def _summed(lines: list[Line]) -> Line:
    """Several usage entries for one resource are several calls to it."""
    fields = ("quantity", "asked", "money", "input_tokens", "output_tokens", "cached_tokens")
    return replace(lines[0], **{field: sum(getattr(line, field) for line in lines) for field in fields})
