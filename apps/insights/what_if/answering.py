"""Replaying before and after, searching for the smallest limit, and telling only of the asker's tenants."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from django.utils.translation import gettext_noop
from msgspec.structs import replace

from apps.admission import ledger
from apps.configuration import limits, published
from apps.configuration.kinds import KINDS, snake_case
from apps.insights.reports.spans import Span
from apps.insights.what_if import recording
from apps.insights.what_if.replay import Caller, Replay
from apps.insights.what_if.shapes import Altered, Answer, Comparison, Question, Results, Search, Unanswerable
from apps.kernel.limits import Selectors
from apps.kernel.money import to_decimal
from apps.kernel.schema import Entity, Published, Resource
from apps.kernel.values import MAX_COUNT, NEVER

_USUAL_REPLAYS_IN_A_SEARCH = 9
_NO_WORK = gettext_noop("No work met that limit in that period, so there is nothing to size it by.")


def answer(
    question: Question, tenants: frozenset[str] | None, on_progress: Callable[[float], None]
) -> Answer:
    """Everyone's traffic is replayed, since it competes. Only that of `tenants` is multiplied or counted."""
    runs = Runs(question, tenants, on_progress)
    current = published.current()
    proposed, smallest = _altered(current, question.altered), None
    before = runs.replay(current, 1)
    seen = [each for each in before if tenants is None or each.tenant in tenants]
    asks = sum(len(each.recorded.asks) for each in seen)
    agreement = round(sum(each.same_decisions for each in seen) / asks, 4) if asks else None
    total_before, by_tenant_before = _tally(seen)
    del before, seen
    if question.search:
        smallest = _smallest(runs, proposed, question.search)
        proposed = _with_limit(proposed, question.search, smallest or MAX_COUNT)
    after = [
        each for each in runs.replay(proposed, question.traffic) if tenants is None or each.tenant in tenants
    ]
    total_after, by_tenant_after = _tally(after)
    compared = [
        Comparison(
            each, by_tenant_before.get(each) or _results([]), by_tenant_after.get(each) or _results([])
        )
        for each in sorted({*by_tenant_before, *by_tenant_after})
    ]
    return Answer(
        before=total_before,
        after=total_after,
        tenants=sorted(compared, key=_least_affected),
        agreement=agreement,
        guessed_durations=sum(each.recorded.is_guessed and _has_started(each) for each in after),
        smallest_limit=smallest,
    )


class Runs:
    def __init__(
        self, question: Question, tenants: frozenset[str] | None, on_progress: Callable[[float], None]
    ) -> None:
        span = Span(question.start, question.end)
        self.traffic = question.traffic
        self._recording = recording.read(span, ledger.database_now(), lambda: on_progress(0))
        self._opening = recording.Opening(self._recording.begins_at)
        self._tenants = tenants
        self._on_progress = on_progress
        self._done, self._expected = 0, 2 + _USUAL_REPLAYS_IN_A_SEARCH * bool(question.search)

    def replay(self, configuration: Published, traffic: float) -> list[Caller]:
        replay = Replay(self._recording, self._opening, configuration, traffic, self._tenants)
        callers = replay.run(lambda part: self._on_progress(min(0.99, (self._done + part) / self._expected)))
        self._done += 1
        return callers


def _smallest(runs: Runs, configuration: Published, search: Search) -> int | None:
    """To within 1%, taking it that a higher limit never lengthens the wait."""

    def meets(limit: int) -> bool:
        callers = runs.replay(_with_limit(configuration, search, limit), runs.traffic)
        waits = sorted(wait for each in callers if (wait := _wait_at(each, search, entity)) is not None)
        if (wait_ms := _percentile(waits, 0.95)) is None:
            raise Unanswerable(_NO_WORK)
        return wait_ms <= search.target_wait_ms

    entity = _entity(configuration, search)
    too_small, enough = 0, max(1, int(limits.configured(entity, search.key) or 1))
    if not meets(enough):
        if not meets(MAX_COUNT):
            return None
        too_small, enough = enough, min(MAX_COUNT, 2 * enough)
        while not meets(enough):
            too_small, enough = enough, min(MAX_COUNT, 4 * enough)
    while enough - too_small > max(1, enough // 100):
        middle = (
            (too_small + enough) // 2 if enough < 8 * too_small else math.isqrt(max(1, too_small) * enough)
        )
        too_small, enough = (too_small, middle) if meets(middle) else (middle, enough)
    return enough


def _wait_at(caller: Caller, search: Search, entity: Entity) -> int | None:
    """None for work that the limit has no say in. What it turns away waits for ever."""
    admission = caller.admission
    if admission is None:
        return None
    if not admission.started_at:
        blamed = (admission.verdict and admission.verdict.limit) or ""
        return NEVER if blamed.split("/")[:2] == [search.kind.upper(), search.id] else None
    whose = Selectors(
        admission.tenant, admission.user, admission.request.agent_id, admission.request.capability
    )
    wanted = Selectors(resource=search.id) if search.kind == "resource" else entity
    is_its_work = any(
        all(getattr(wanted, name) in (None, "*", value) for name, value in each._asdict().items())
        for each in (whose._replace(resource=line.resource) for line in admission.lines)
    )
    return admission.granted_at - admission.created_at if is_its_work else None


def _entity(configuration: Published, search: Search) -> Entity:
    entities: Sequence[Entity] = getattr(configuration.configuration, KINDS[search.kind].attribute)
    entity = next((each for each in entities if each.id == search.id), None)
    if entity is None:
        raise Unanswerable(_NO_WORK)
    return entity


def _with_limit(configuration: Published, search: Search, limit: int) -> Published:
    entity = _entity(configuration, search)
    if isinstance(entity, Resource):
        entity = replace(entity, capacity=replace(entity.capacity, **{snake_case(search.key): limit}))
    else:
        entity = replace(entity, **{search.key: limit})
    return Published(
        configuration.revision,
        published.overlaid(configuration.configuration, {KINDS[search.kind]: {search.id: entity}}),
        tuple(each for each in configuration.raises if (each.kind, each.id) != (search.kind, search.id)),
    )


def _altered(current: Published, altered: list[Altered]) -> Published:
    changed: published.Changed = defaultdict(dict)
    keys = {(each.kind, each.id) for each in altered}
    raises = [each for each in current.raises if (each.kind, each.id) not in keys]
    for step in (each.step for each in altered):
        changed[step.kind][step.id] = step.after.entity if step.after.serves else None
        raises += step.after.raises
    return Published(current.revision, published.overlaid(current.configuration, changed), tuple(raises))


def _tally(callers: list[Caller]) -> tuple[Results, dict[str, Results]]:
    by_tenant = defaultdict(list)
    for each in callers:
        by_tenant[each.tenant].append(each)
    return _results(callers), {tenant: _results(its) for tenant, its in by_tenant.items()}


def _results(callers: list[Caller]) -> Results:
    waits, missed, withdrawn = [], 0, 0
    cost: Counter[str] = Counter()
    for admission in filter(None, (each.admission for each in callers)):
        if admission.started_at:
            waits.append(admission.granted_at - admission.created_at)
            missed += admission.ended_at > (admission.deadline or NEVER)
            for line in admission.used:
                cost[line.currency] += line.money
        else:
            missed += bool(admission.verdict and admission.verdict.reason == "DEADLINE_EXCEEDED")
            withdrawn += admission.state == "CANCELLED"
    waits.sort()
    return Results(
        requests=len(callers),
        started=len(waits),
        turned_away=len(callers) - len(waits) - withdrawn,
        missed_deadlines=missed,
        wait_p50_ms=_percentile(waits, 0.5),
        wait_p95_ms=_percentile(waits, 0.95),
        cost={currency: to_decimal(nanos) for currency, nanos in sorted(cost.items()) if nanos},
    )


def _has_started(caller: Caller) -> bool:
    return bool(caller.admission and caller.admission.started_at)


def _percentile(ordered: list[int], share: float) -> int | None:
    return ordered[math.ceil(len(ordered) * share) - 1] if ordered else None


def _least_affected(each: Comparison) -> tuple[int, int]:
    before, after = each.before, each.after
    return -abs(after.turned_away - before.turned_away), -abs(
        (after.wait_p95_ms or 0) - (before.wait_p95_ms or 0)
    )
