"""A resource's reservations hour by hour, over its forecast, as parts of its capacity."""

from collections import Counter

from django.utils.translation import gettext as _

from apps.admission.ledger import sums
from apps.configuration import disclosure
from apps.configuration.models import Resource
from apps.console.pages.insights import wording
from apps.console.pages.insights.chart import Chart, Series
from apps.console.pages.later.reserving import limits_of
from apps.insights.forecasts import outlooks
from apps.kernel.model.capacity_reservations import ReservationView
from apps.kernel.model.configured_limits import fields_set
from apps.kernel.model.periods import to_ms
from apps.kernel.model.values import DAY_MS, HOUR_MS
from apps.tenancy.actor import Actor

_SHORTEST_MS, _LONGEST_MS = 2 * DAY_MS, 7 * DAY_MS


def chart(actor: Actor, row: Resource, booked: list[ReservationView]) -> Chart | None:
    """None if they all lie beyond the coming week."""
    now = sums.database_now()
    soon = [each for each in booked if to_ms(each.starts_at) < now + _LONGEST_MS]
    if not soon:
        return None
    last = min(max(now + _SHORTEST_MS, *(to_ms(each.ends_at) + HOUR_MS for each in soon)), now + _LONGEST_MS)
    hours, limits = range(now - now % HOUR_MS, last, HOUR_MS), limits_of(row)
    series = [Series(_("Reserved"), [100 * _most_reserved(soon, limits, at) for at in hours], "blue")]
    if not disclosure.sees_all_of(actor, row):
        note = _("Yours only")
    elif expected := {
        to_ms(each.at): 100 * each.utilisation
        for each in outlooks.of_resource(actor, row).points
        if each.utilisation is not None
    }:
        series.append(Series(_("Expected demand"), [expected.get(at) for at in hours], "accent", "line"))
        note = ""
    else:
        note = _("There is too little history to forecast its demand.")
    series.append(Series(_("Capacity"), [100] * len(hours), "bad", "dashed"))
    labels = [wording.time_label(at, "D j, H:i") for at in hours]
    return Chart(
        _("Reservations and forecast"), labels, series, lambda part: wording.percent(part / 100), note
    )


def _most_reserved(booked: list[ReservationView], limits: dict[str, int], hour: int) -> float:
    """Of any one limit, at any moment of that hour."""
    spans = [(max(hour, to_ms(each.starts_at)), to_ms(each.ends_at), each) for each in booked]
    spans = [each for each in spans if each[0] < min(each[1], hour + HOUR_MS)]
    kept: Counter[tuple[int, str]] = Counter()
    for at in {start for start, _end, _each in spans}:
        for start, end, each in spans:
            if start <= at < end:
                kept.update({(at, field.name): amount for field, amount in fields_set(each.capacity)})
    return max((amount / limits[name] for (_at, name), amount in kept.items() if limits.get(name)), default=0)
