"""A resource as it stands. A tenant sees its own use of a shared one, and only whether it has room."""

from django.utils.translation import gettext as _

from apps.admission import live
from apps.configuration import disclosure, limits
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import balances, words
from apps.console.blocks import Action, Block, Figures, Table, badge, together, url, with_note
from apps.console.cells import state, status_of
from apps.console.pages import queue
from apps.console.pages.insights import over_time
from apps.console.pages.ops import outage
from apps.console.pages.raises import remedy
from apps.console.vocabulary import label, value_name
from apps.kernel.model.figures import Figures as LimitFigures
from apps.kernel.model.limits import GENERAL_SLOTS
from apps.tenancy.actor import Actor

WAITERS_SHOWN = 10


def columns(actor: Actor, rows: list[Resource]) -> tuple[list[str], list[list[object]]]:
    states = live.resource_states([row.id for row in rows if row.serves])
    cells: list[list[object]] = []
    for row in rows:
        now, entity = states.get(row.id), disclosure.shown(actor, row)
        configured = [
            f"{label(field)}: {words.number(limit)}" for field, limit in limits.of_resource(entity).items()
        ]
        use = ""
        if now and disclosure.sees_all_of(actor, row):
            use = _("%(running)s running, %(waiting)s waiting") % {
                "running": now.in_use,
                "waiting": now.queue_depth,
            }
        observed = row.enforcement == "OBSERVE" and badge(value_name(row.enforcement))
        cells.append(
            [
                value_name(row.type),
                row.tenant or _("Every tenant"),
                together(words.some_of(configured, 2, "; ") or _("No limit"), observed),
                now and with_note(state(status_of(now)), use),
            ]
        )
    return [_("Type"), _("Open to"), _("Limits"), _("Now")], cells


def blocks(actor: Actor, row: Resource, edits_it: bool) -> list[Block | None]:
    now = live.resource(row.id)
    if now is None:
        return []
    whole, use = disclosure.sees_all_of(actor, row), queue.use_seen(actor, row, now)
    whose = "" if whole else _("Yours only")
    headline = [
        (
            _("Status"),
            state(status_of(now.state)),
            value_name(row.enforcement) * (row.enforcement == "OBSERVE"),
        ),
        (_("Slots in use"), words.number(sum(each.slots for each in use)), whose),
        (_("Waiting"), words.number(sum(each.waiting for each in use)), whose),
    ]
    waiters = live.queue(row.id, actor.tenants(), WAITERS_SHOWN)
    whole_queue = Action(_("See all"), url("queue", resource=row.id), "small")
    return [
        *outage.blocks(actor, row, edits_it),
        Figures(headline),
        *over_time.of_resource(actor, row.id),
        _limits(actor, row, now.limits, edits_it),
        queue.shares(_("Use by tenant"), use) if use else None,
        queue.waiting(actor, waiters, [whole_queue]) if waiters.total else None,
    ]


def _limits(actor: Actor, row: Resource, figures: list[LimitFigures], edits_it: bool) -> Table:
    whole = disclosure.sees_all_of(actor, row)
    kept = range(len(balances.columns())) if whole else (0, -2, -1)
    rows = [
        [
            label(each.field),
            *(balances.cells(each)[column] for column in kept),
            (each.field != GENERAL_SLOTS and remedy(actor, row, edits_it, field=each.field)) or "",
        ]
        for each in figures
    ]
    edit = Action(_("Set a limit"), url("object_edit", KINDS["resource"], row.id), "small")
    return Table(
        _("Limits"),
        ["", *(balances.columns()[column] for column in kept), ""],
        rows,
        _("It has no limit: its use is counted, and only quotas and budgets can hold work back."),
        [edit] if edits_it and not rows else [],
    )
