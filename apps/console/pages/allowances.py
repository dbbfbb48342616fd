"""Quotas and budgets as they stand: what is left of each counter, and when it reopens."""

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live
from apps.configuration import disclosure, limits, permissions
from apps.configuration.index import Key
from apps.configuration.kinds import KINDS, kind_of
from apps.configuration.models import Allowance
from apps.console import balances
from apps.console.blocks import Block, Filters, Table, badge, together, with_note
from apps.console.forms.plain import FilterForm
from apps.console.pages import top_ups
from apps.console.pages.raises import limit_cell, remedy
from apps.console.vocabulary import label, unit_name, value_name
from apps.kernel.model import schema
from apps.kernel.model.figures import Figures
from apps.tenancy.actor import Actor

COUNTERS_SHOWN = 50


class CounterFilters(FilterForm):
    q = forms.CharField(label=gettext_lazy("For"), required=False)


def columns(actor: Actor, rows: list[Allowance]) -> tuple[list[str], list[list[object]]]:
    counters = counters_of(actor, [row for row in rows if row.serves])
    cells: list[list[object]] = []
    for row in rows:
        entity, found = disclosure.shown(actor, row), counters.get(row.id)
        assert isinstance(entity, schema.Quota | schema.Budget)
        selected = [
            f"{label(key)}: " + (_("each") if value == limits.EACH else value)
            for key, value in limits.selected(entity).items()
        ]
        counts = [unit_name(getattr(entity, "unit", "")), value_name(entity.period or "")]
        counts = list(filter(None, counts))
        fullest = (
            found and limits.starred(entity) and _("Fullest: %(whose)s") % {"whose": balances.whose(found[0])}
        )
        cells.append(
            [
                "; ".join(selected) or _("Everyone together"),
                value_name("PREPAID")
                if entity.limit is None
                else with_note(limit_cell(entity, str(entity.limit)), " · ".join(counts)),
                with_note(balances.in_brief(found[0]), fullest or "")
                if found and disclosure.sees_use_of(actor, row, found[0].whose.tenant)
                else None,
                together(
                    found and balances.standing(found[0]),
                    entity.enforcement == "OBSERVE" and badge(value_name("OBSERVE")),
                ),
            ]
        )
    return [_("Applies to"), _("Limit"), _("Used"), _("Now")], cells


def blocks(request: HttpRequest, actor: Actor, row: Allowance, edits_it: bool) -> list[Block | None]:
    assert isinstance(row.entity, schema.Allowance)
    wanted = request.GET.get("q", "").strip().lower().replace("\0", "")
    counters = counters_of(actor, [row], COUNTERS_SHOWN + 1, wanted).get(row.id, [])
    rows = [
        [
            balances.whose(each),
            *balances.cells(each, with_use=disclosure.sees_use_of(actor, row, each.whose.tenant)),
            top_ups.button(row, each.whose.named())
            if edits_it and top_ups.is_prepaid(row)
            else remedy(actor, row, edits_it, value=limits.counter_of(row.entity, each.whose)) or "",
        ]
        for each in counters[:COUNTERS_SHOWN]
    ]
    note = _("The fullest %(shown)s. Search for any other.") % {"shown": COUNTERS_SHOWN}
    table = Table(
        _("Balance"),
        [_("For"), *balances.columns(is_prepaid=top_ups.is_prepaid(row)), ""],
        rows,
        _("Nothing matches these filters.")
        if wanted
        else _("Nothing has counted against it in this period."),
        [] if rows else list(filter(None, [remedy(actor, row, edits_it)])),
        note=note if len(counters) > COUNTERS_SHOWN else "",
    )
    history = top_ups.history(actor, row, edits_it) if top_ups.is_prepaid(row) else None
    return [Filters(CounterFilters(request.GET)) if wanted or table.note else None, table, history]


def counters_of(
    actor: Actor, rows: list[Allowance], most: int = 1, containing: str = ""
) -> dict[str, list[Figures]]:
    """By id, for rows of one kind: the counters that bind the actor's tenants, the fullest first."""
    if not rows:
        return {}
    kind = kind_of(rows[0]).name
    whole = {row.id for row in rows if disclosure.sees_all_of(actor, row)}
    shared = live.balances(kind, {row.id for row in rows} - whole, actor.tenants(), most, containing)
    # A counter for each resource or capability would name the ones that are another tenant's.
    named = {key for counters in shared.values() for each in counters for key in _objects_in(each)}
    seen = permissions.states_seen(actor, named).keys()
    own = {id_: [each for each in counters if _objects_in(each) <= seen] for id_, counters in shared.items()}
    return live.balances(kind, whole, None, most, containing) | own


def _objects_in(figures: Figures) -> set[Key]:
    return {
        (KINDS[kind], id_) for kind in ("resource", "capability") if (id_ := getattr(figures.whose, kind))
    }
