"""A pool's members as they stand, and which of them a request was given."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from apps.admission.models import Admission
from apps.admission.queries import checkups
from apps.admission.queries.checkups import Checkup
from apps.admission.queries.explanation import explain
from apps.configuration import limits
from apps.configuration.kinds import KINDS
from apps.configuration.models import Pool, Resource
from apps.console import reasons, words
from apps.console.blocks import Action, Block, Figures, Table, badge, together, url, with_note
from apps.console.cells import state, status_of, to_object
from apps.console.pages.ops import health
from apps.console.vocabulary import label, unit_name, value_name
from apps.kernel.model import schema
from apps.kernel.model.answers import Answer
from apps.kernel.model.money import to_nanos
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.values import Degree
from apps.tenancy import access
from apps.tenancy.actor import Actor

_STAND_INS_SHOWN = 10


def blocks(actor: Actor, row: Pool) -> list[Block | None]:
    pool = _entity(row)
    members = _members(actor, pool.resources)
    working = [each for each in members if each.state.status != "UNAVAILABLE"]
    free = [each.state.available for each in working]
    counted = _("%(used)s of %(limit)s") % {"used": len(working), "limit": len(members)}
    figures: list[tuple[str, object, object]] = [
        (_("Members taking work"), counted if working else badge(counted, "bad"), value_name(pool.strategy)),
    ]
    if all(each.is_whole for each in members):
        figures += [
            (_("Free slots"), _("No limit") if None in free else words.number(sum(filter(None, free))), ""),
            (_("Slots in use"), words.number(sum(each.state.in_use for each in members)), ""),
            (_("Waiting"), words.number(sum(each.state.queue_depth for each in members)), ""),
        ]
    return [Figures(figures), _table(actor, _("Members"), pool, members)]


def stand_ins(actor: Actor, row: Resource) -> Table | None:
    fallback = getattr(row.entity, "fallback", None)
    found = access.visible(actor, Pool).filter(id=fallback.pool).first() if fallback else None
    if found is None:
        return None
    pool = _entity(found)
    others = [each for each in pool.resources if each != row.id][:_STAND_INS_SHOWN]
    whole = Action(_("Open %(id)s") % {"id": pool.id}, url("object", KINDS["pool"], pool.id), "small")
    return _table(actor, _("Stand-ins"), pool, _members(actor, others), whole)


def routing_of(actor: Actor, row: Admission) -> list[Block | None]:
    picks = row.decoded().picks
    if not picks:
        return []
    return [_routing(picks, [(each.resource_id, each.reason) for each in explain(row).passed_over])]


def routing_tried(asked: AdmissionRequest, answer: Answer) -> Table | None:
    """A dry run names what it would take only if it is admitted."""
    passed_over = list((answer.passed_over or {}).items())
    has_choice = (
        passed_over or asked.capability or any(not each.resource_id for each in asked.requirements or ())
    )
    return _routing([each.resource_id for each in answer.grants], passed_over) if has_choice else None


def _routing(chosen: Sequence[str], passed_over: Sequence[tuple[str, str]]) -> Table | None:
    rows = [[to_object("resource", each), badge(_("Chosen"), "good"), None] for each in dict.fromkeys(chosen)]
    rows += [
        [to_object("resource", each), badge(_("Passed over")), reasons.why(reason)]
        for each, reason in passed_over
        if each not in chosen
    ]
    return Table(_("Choice of resource"), [_("Resource"), "", _("Why")], rows) if rows else None


def _entity(row: Pool) -> schema.Pool:
    assert isinstance(row.entity, schema.Pool)
    return row.entity


def _members(actor: Actor, ids: Sequence[str]) -> list[Checkup]:
    rows = access.visible(actor, Resource).in_bulk(ids)
    return checkups.of(actor, [rows[each] for each in ids if each in rows])


def _table(actor: Actor, title: str, pool: schema.Pool, members: list[Checkup], *actions: Action) -> Table:
    edited, is_weighted = health.editable(actor, members), pool.strategy == "WEIGHTED"
    rows = [
        [
            with_note(
                to_object("resource", each.row.id),
                is_weighted and f"{_('Weight')} {words.number(pool.weights.get(each.row.id, 1))}",
            ),
            with_note(state(status_of(each.state)), _trust(each.state.trust)),
            _use(each),
            health.latency(each),
            _price(each.row),
            *health.trouble_cells(each, each.row.id in edited),
        ]
        for each in members
    ]
    columns = [
        _("Resource"),
        _("Status"),
        _("Slots in use"),
        _("Latency"),
        _("Price"),
        _("What is wrong"),
        "",
    ]
    return Table(title, columns, rows, _("There are none that you can see."), actions)


def _trust(trust: Degree | None) -> str | None:
    return trust and f"{label('trust')}: {value_name(trust)}"


def _use(member: Checkup) -> str | None:
    if not member.is_whole:
        return None
    now, used = member.state, words.number(member.state.in_use)
    slots = member.health.adaptive_limit or limits.configured(member.row.entity, "maxConcurrency")
    waiting = now.queue_depth and _("%(count)s waiting") % {"count": words.number(now.queue_depth)}
    if slots is not None and not member.row.live_raises:
        used = _("%(used)s of %(limit)s") % {"used": used, "limit": words.number(int(slots))}
    return with_note(used, waiting)


def _price(row: Resource) -> str | None:
    cost: schema.Cost | None = getattr(row.entity, "cost", None)
    if cost is None:
        return None
    request, *tokens = (
        words.money(to_nanos(price or "0"), cost.currency)
        for price in (cost.per_request, cost.per_million_input_tokens, cost.per_million_output_tokens)
    )
    has_tokens = cost.per_million_input_tokens or cost.per_million_output_tokens
    return together(
        (cost.per_request or not (has_tokens or cost.per_unit or cost.per_million))
        and with_note(request, _("a request")),
        has_tokens and with_note("\xa0/\xa0".join(tokens), _("a million tokens, in / out")),
        *(
            with_note(words.money(to_nanos(price), cost.currency), f"{label(key)}: {unit_name(unit)}")
            for key, prices in (("perUnit", cost.per_unit), ("perMillion", cost.per_million))
            for unit, price in (prices or {}).items()
        ),
    )
