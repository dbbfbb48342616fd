"""Forecasts that call for a person, as attention items with a drafted change, and as events."""

import math
from collections.abc import Iterable, Iterator
from datetime import timedelta
from hashlib import blake2s
from heapq import nlargest
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Count, Exists, OuterRef
from django.utils.translation import gettext_noop

from apps.admission import live
from apps.attention import items
from apps.attention.causes.forecasts import Exhaustion, Rise, RisingDemand, RunningOut, Shortage
from apps.attention.findings import Draft, Finding
from apps.attention.models import Item
from apps.audit.models import Event
from apps.configuration import limits
from apps.configuration.kinds import KINDS
from apps.insights.compiled import current_catalog
from apps.insights.forecasts import burn, demand
from apps.insights.models import Load
from apps.insights.rollups.grains import DAY, MINUTE, Grain
from apps.kernel.model import seasonal
from apps.kernel.model.catalog import Catalog, ResourceRules
from apps.kernel.model.figures import Figures
from apps.kernel.model.limits import EACH
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.schema import Budget, Quota, Resource
from apps.kernel.model.selectors import UNMARKED, Selectors
from apps.kernel.model.values import DAY_MS, MAX_COUNT, MINUTE_MS
from apps.tenancy.actor import operator

RISING, FORECAST = RisingDemand.prefix, RunningOut.prefix
"""What the causes of this module's items begin with."""
MOST_COUNTERS = 2000
"""The fullest of all quotas' and budgets' counters are forecast."""

_EVENTS = {
    "PROACTIVE_REPLAN": ["PROACTIVE_REPLAN"],
    "PROACTIVE_CAPACITY_WARNING": ["PROACTIVE_CAPACITY_WARNING", "SCALE_RECOMMENDATION"],
}
_SHORT = gettext_noop(
    "In the %(lengthMs)s from %(startsAt)s, %(expectedRequests)s requests are expected and it "
    "can serve %(servedRequests)s: %(shortRequests)s short. Raise the limit if the resource "
    "itself can take more, or move work to another time."
)
_SHORT_AND_MOVABLE = gettext_noop(
    "In the %(lengthMs)s from %(startsAt)s, %(expectedRequests)s requests are expected and it "
    "can serve %(servedRequests)s: %(shortRequests)s short. Move %(movableRequests)s of them to "
    "%(moveToAt)s, when it has room, or raise the limit if the resource itself can take more."
)


def watch_trends(now: int) -> None:
    busy = _resources_asked(MINUTE, now - 20 * MINUTE_MS, 12)
    _report(RISING, list(_rising(busy, now)) if busy else [])


def look_ahead(now: int) -> None:
    catalog = current_catalog()
    asked = _resources_asked(DAY, now - seasonal.MOST_WEEKS * 7 * DAY_MS, 2)
    _report(FORECAST, [*_shortages(catalog, asked, now), *_burning_out(catalog, catalog.allowances, now)])


def look_again(now: int) -> None:
    """At what has been edited since its warning, so that taking the advice ends it."""
    for kind in ("resource", "quota", "budget"):
        edited = KINDS[kind].model.objects.filter(
            id=OuterRef("object_id"), updated_at__gt=OuterRef("updated_at")
        )
        warned = Item.objects.filter(Exists(edited), is_live=True, cause__startswith=f"{FORECAST}{kind}/")
        for id_ in set(warned.values_list("object_id", flat=True)):
            if kind == "resource":
                found = _shortages(current_catalog(), [id_], now)
            else:
                found = _burning_out(current_catalog(), [f"{kind.upper()}/{id_}"], now)
            _report(_cause(kind, id_), list(found))


def _cause(kind: str, object_id: str) -> str:
    return f"{FORECAST}{kind}/{object_id}/"


def _warned(prefix: str) -> set[str]:
    return set(Item.objects.filter(cause__startswith=prefix, is_live=True).values_list("cause", flat=True))


def _resources_asked(grain: Grain, since: int, fewest: int) -> list[str]:
    rows = Load.objects.filter(grain=grain.name, starts_at__gte=to_datetime(since), asked__gt=0)
    counted = rows.values("resource").annotate(times=Count("starts_at", distinct=True))
    return list(counted.filter(times__gte=fewest).values_list("resource", flat=True))


def _limited(catalog: Catalog, resource_ids: list[str]) -> Iterator[ResourceRules]:
    return (rules for each in resource_ids if (rules := catalog.resources.get(each)) and rules.limits)


def _rising(resource_ids: list[str], now: int) -> Iterator[Finding]:
    for rules in _limited(current_catalog(), resource_ids):
        if found := demand.rise(operator(), rules, now):
            yield _about(
                rules.spec,
                cause=RISING + rules.spec.id,
                alert="PROACTIVE_REPLAN",
                title=gettext_noop("Demand for %(id)s is rising towards its limit"),
                summary=gettext_noop(
                    "It is at %(percent)s%% of its capacity, and will be at 95%% in %(inMs)s. Plan with less "
                    "parallelism, put off what can wait, or use another resource."
                ),
                policy=gettext_noop("Warn when a steady rise would reach 95%% within an hour"),
                evidence=Rise(
                    id=rules.spec.id,
                    is_shared=bool(rules.spec.tenant) and not rules.spec.tenant_editable,
                    percent=round(100 * found.utilisation),
                    in_ms=found.in_ms,
                    full_at=found.full_at,
                ),
                linger_ms=10 * MINUTE_MS,
            )


def _shortages(catalog: Catalog, resource_ids: list[str], now: int) -> Iterator[Finding]:
    """A warning takes a margin to begin and none to last, so that it does not come and go."""
    warned = _warned(FORECAST)
    for rules in _limited(catalog, resource_ids):
        cause = _cause("resource", rules.spec.id)
        found = demand.forecast(operator(), rules, now, is_whole=True, margin=cause not in warned).shortages
        if not found:
            continue
        worst, by_need = found[0], sorted(found, key=lambda each: each.recommended_limit)
        wanted = {each.field: min(MAX_COUNT, _rounded_up(each.recommended_limit)) for each in by_need}
        yield _about(
            rules.spec,
            cause=cause,
            alert="PROACTIVE_CAPACITY_WARNING",
            title=gettext_noop("%(id)s is expected to run short"),
            summary=_SHORT_AND_MOVABLE if worst.move_to else _SHORT,
            policy=gettext_noop("Warn when the coming week's demand passes a limit"),
            evidence=Shortage(
                id=rules.spec.id,
                is_shared=bool(rules.spec.tenant) and not rules.spec.tenant_editable,
                starts_at=worst.starts_at,
                length_ms=(worst.ends_at - worst.starts_at) // timedelta(milliseconds=1),
                expected_requests=worst.expected,
                served_requests=worst.capacity,
                short_requests=worst.short,
                recommended=wanted,
                move_to_at=worst.move_to,
                movable_requests=worst.movable or None,
            ),
            draft=Draft("resource", rules.spec.id, limits.with_limits(rules.spec, wanted)),
        )


def _burning_out(catalog: Catalog, names: Iterable[str], now: int) -> Iterator[Finding]:
    """To begin a warning, even the slower half of the interval must get there."""
    configuration, wanted, warned = catalog.published.configuration, set(names), _warned(FORECAST)
    counters: list[tuple[Quota | Budget, Figures]] = []
    for kind, allowances in (("QUOTA", configuration.quotas), ("BUDGET", configuration.budgets)):
        lasting = {
            each.id: each
            for each in allowances
            if each.period in burn.PERIODS and each.limit is not None and f"{kind}/{each.id}" in wanted
        }
        for id_, found in live.balances(kind, lasting, None).items():
            counters += [(lasting[id_], each) for each in found if each.consumed and each.available]
    for spec, figures in nlargest(MOST_COUNTERS, counters, key=lambda each: each[1].consumed / each[1].limit):
        outlook = burn.forecast(operator(), catalog.allowances[f"{figures.kind}/{figures.id}"], figures, now)
        for _until, end in outlook.course[-1:]:
            cause = _cause(figures.kind.lower(), spec.id) + _counter_name(figures.whose)
            if (end.expected if cause in warned else (end.expected + end.low) / 2) > figures.limit:
                yield _about_allowance(cause, spec, outlook, end)


def _counter_name(whose: Selectors) -> str:
    unmarked = whose[: len(UNMARKED)]
    marks = msgspec.json.encode(whose) if any(whose[len(UNMARKED) :]) else b""
    return f"#{blake2s(marks).hexdigest()}" if marks else msgspec.json.encode(unmarked).decode()


def _about_allowance(cause: str, spec: Quota | Budget, outlook: burn.Burn, end: seasonal.Hour) -> Finding:
    figures, whose = outlook.figures, outlook.figures.whose
    kind, wanted = figures.kind.lower(), figures.shown(_rounded_up(end.high))
    name = limits.counter_of(spec, whose)
    fields: dict[str, Any] = {"overrides": {name: wanted}} if name else {"limit": wanted}
    selectors = {name: whose.value_of(name) or "" for name in limits.starred(spec)}
    return Finding(
        cause=cause,
        alert=f"{figures.kind}_FORECAST",
        severity="WARNING",
        title=gettext_noop("%(id)s is expected to run out early"),
        summary=gettext_noop(
            "%(consumed)s of %(limit)s is used. At the usual pace it runs out around %(exhaustedAt)s, and "
            "%(expectedAmount)s would be needed by %(untilAt)s."
        ),
        policy=gettext_noop("Warn when the usual pace would use it up early"),
        evidence=Exhaustion(
            id=spec.id,
            selectors=selectors,
            limit=figures.shown(figures.limit),
            consumed=figures.shown(figures.consumed),
            expected_amount=figures.shown(_rounded_up(end.expected)),
            exhausted_at=outlook.reaches_limit_at(),
            until_at=to_datetime(outlook.course[-1][0]),
            is_shared=spec.tenant in (None, EACH) or not spec.tenant_editable,
            currency=figures.currency or None,
        ),
        kind=kind,
        object_id=spec.id,
        tenant=whose.tenant or "",
        owner=spec.owner or "",
        draft=Draft(kind, spec.id, fields),
    )


def _about(spec: Resource, **fields: Any) -> Finding:
    return Finding(
        severity="WARNING",
        kind="resource",
        object_id=spec.id,
        resource_id=spec.id,
        tenant=spec.tenant or "",
        owner=spec.owner or "",
        **fields,
    )


@transaction.atomic
def _report(prefix: str, findings: list[Finding]) -> None:
    """A cause's events are written when its item opens, and not again while that lasts."""
    known = _warned(prefix)
    if not (known or findings):
        return
    items.report_all(prefix, findings)
    Event.objects.bulk_create(
        Event(
            type=name,
            tenant=each.tenant,
            subject=each.object_id,
            data={f"{each.kind}Id": each.object_id, **msgspec.to_builtins(each.evidence)},
        )
        for each in findings
        if each.cause not in known
        for name in _EVENTS.get(each.alert, ["PROACTIVE_CAPACITY_WARNING"])
    )


def _rounded_up(amount: float) -> int:
    """To two significant digits."""
    step: int = 10 ** max(0, len(str(math.ceil(amount))) - 2)
    return math.ceil(amount / step) * step
