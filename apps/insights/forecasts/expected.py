"""The demand that evaluating a plan counts. It is everyone's, so only times that follow are told."""

from collections.abc import Callable, Sequence

from apps.insights.forecasts import demand, series
from apps.insights.models import Load
from apps.insights.rollups.grains import HOUR
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.usual_hours import expected_share, pattern_of
from apps.kernel.model.values import MINUTE_MS
from apps.tenancy.actor import operator

_KEPT_MS = 5 * MINUTE_MS
_MOST_KEPT = 1000
_known: dict[str, tuple[ResourceRules, int, Callable[[int], float]]] = {}


def demand_on(resources: Sequence[ResourceRules], now: int) -> dict[str, Callable[[int], float]]:
    """By resource: the part of its capacity in an hour. One with too little history is left out."""
    found = {
        rules.spec.id: known[2]
        for rules in resources
        if (known := _known.get(rules.spec.id)) and known[0] is rules and 0 <= now - known[1] < _KEPT_MS
    }
    wanted = [each for each in resources if each.spec.id not in found]
    sources = [(Load, "asked", demand.of(each)) for each in wanted]
    histories = series.read_each(operator(), HOUR, series.learning_span(now), sources)
    if len(_known) > _MOST_KEPT:
        _known.clear()
    for rules, hourly in zip(wanted, histories, strict=True):
        spec, platform_zone, _raises = rules.source
        zone = spec.time_zone or platform_zone
        pattern = pattern_of(hourly, zone, now)
        if pattern and (most := demand.throughput(operator(), ResourceRules(spec, platform_zone, ()), now)):
            found[spec.id] = expected_share(pattern, zone, most.per_hour)
            _known[spec.id] = (rules, now, found[spec.id])
    return found
