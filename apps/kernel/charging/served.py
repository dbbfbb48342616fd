"""Usage that was billed otherwise than it was held: by its tier, its currency or its medium."""

from msgspec.structs import replace

from apps.kernel.model.admission import Admission, Lines
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import Selectors
from apps.kernel.model.prices import stated_prices
from apps.kernel.model.requests import Report, Usage
from apps.kernel.model.schema import Cost
from apps.kernel.model.units import PARTS, stated_in


def as_served(catalog: Catalog, admission: Admission, report: Report) -> tuple[Lines, Report]:
    """The lines with the prices that apply. What cannot be priced as it was billed marks the report."""
    for usage in report.usage:
        if usage.priced_as or usage.cost_currency or usage.amounts:
            return _repriced(catalog, admission, report)
    return admission.lines, report


def _repriced(catalog: Catalog, admission: Admission, report: Report) -> tuple[Lines, Report]:
    lines, usages, is_estimated = {line.resource: line for line in admission.lines}, [], report.estimated
    asked = next((line.resource for line in admission.lines if line.asked), "")
    whose = Selectors(admission.tenant, admission.user)
    for usage in report.usage:
        line = lines.get(usage.resource_id or asked)
        if line and usage.cost_currency not in (None, line.currency):
            usage, is_estimated = replace(usage, cost=None), True
        usages.append(usage)
        if line is None or usage.cost is not None:
            continue
        rules = catalog.resources.get(usage.priced_as or line.resource)
        cost = rules.spec.cost if rules and rules.serves(whose) else None
        if usage.priced_as and rules and cost and cost.currency == line.currency:
            lines[line.resource] = replace(line, price=rules.price)
        elif usage.priced_as:
            is_estimated = True
        is_estimated |= bool(cost and _has_unpriced_medium(usage, cost))
    return tuple(lines.values()), replace(report, usage=tuple(usages), estimated=is_estimated)


def _has_unpriced_medium(usage: Usage, cost: Cost) -> bool:
    """Sound or a picture beside text, where only the text has a price."""
    amounts, prices = stated_in(usage), stated_prices(cost)
    return any(
        0 < amounts.get(part.id, 0) < amounts.get(part.whole, 0)
        and part.id not in prices
        and part.whole in prices
        for part in PARTS.values()
        if part.split == "medium"
    )
