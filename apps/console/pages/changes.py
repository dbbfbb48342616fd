"""Changes: what they did or would do, and approving, declining and rolling them back."""

from collections.abc import Sequence

from django.contrib import messages
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration import changes, rollback
from apps.configuration.models import Change, ChangeItem
from apps.configuration.previews import preview
from apps.configuration.steps import step_of
from apps.console import differences, words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Form,
    Notice,
    Submit,
    Table,
    link,
    together,
    url,
    with_note,
)
from apps.console.cells import state, when
from apps.console.effects import effect_of
from apps.console.forms.plain import ReasonForm, attempt, posted
from apps.console.lists.base import Column, ListAdmin
from apps.console.page import show
from apps.console.paging import paged
from apps.console.proposing import Proposal, propose
from apps.kernel.model.problems import Problem
from apps.listing.configuration import ChangeFilters
from apps.tenancy import access
from apps.tenancy.actor import Actor


class Changes(ListAdmin[Change]):
    model, filterset_class = Change, ChangeFilters
    title = gettext_lazy("Changes")
    advice = gettext_lazy("No changes yet. Every edit, from here, a file or the API, will be listed.")
    list_filter = ("status", "kind", "object_id", "from", "to")
    exported = ("id", "status", "created_at", "author_name", "reason", "decided_at", "decided_by", "revision")

    def columns(self, rows: Sequence[Change]) -> list[Column[Change]]:
        items = ChangeItem.objects.filter(change__in=rows).order_by().values_list("change")
        about = {
            change: first if count == 1 else words.and_more(first, count - 1)
            for change, first, count in items.annotate(Min("object_id"), Count("id"))
        }
        return [
            Column(_("Change"), lambda row: link(row, url("change", row.pk))),
            Column(_("Objects"), lambda row: about[row.pk]),
            Column(_("State"), lambda row: state(row.status)),
            Column(_("Reason"), lambda row: row.reason),
            Column(_("Author"), lambda row: row.author_name),
            Column(_("Time"), lambda row: when(row.created_at), "id"),
        ]


def read(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    change = access.get(actor, Change, number)
    form = ReasonForm(posted(request))
    decide = changes.approve if request.POST.get("step") == "approve" else changes.reject
    if decided := attempt(lambda: decide(actor, change.pk, **form.cleaned_data), form):
        messages.success(request, f"{_title(decided)}: {decided.get_status_display()}")
        return redirect(request.path)
    items, paging = paged(request, change.items.all(), "id")
    rows = differences.step_rows(map(step_of, items))
    applied = change.status == Change.Status.APPLIED
    undo = Action(_("Roll back"), url("change_roll_back", change.pk), "danger")
    return show(
        request,
        _title(change),
        _facts(actor, change),
        Table(_("What changes"), differences.step_columns(), rows, paging=paging),
        *(_decision(actor, change, form) if change.status == Change.Status.PENDING else [_late(form)]),
        trail=[Action(_("Changes"), url("changes"))],
        actions=[undo if applied and rollback.may_undo(actor, change) else None],
    )


def roll_back(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    change = access.get(actor, Change, number, "owner")
    trail = [Action(_("Changes"), url("changes")), Action(_title(change), url("change", change.pk))]
    intro = Notice(_("This makes a new change that undoes it. Later edits to other settings stay."))
    proposal = Proposal(
        _("Roll back"), trail, lambda: rollback.undoing(actor, number), intro=intro, reverts=change
    )
    return propose(request, actor, proposal)


def _title(change: Change) -> str:
    return _("Change %(change)s") % {"change": change}


def _facts(actor: Actor, change: Change) -> Facts:
    related = access.visible(actor, Change).filter(
        Q(pk=change.reverts_id) | Q(reverts=change, status="APPLIED")
    )
    links = {each.pk: link(each, url("change", each.pk)) for each in related[:10]}
    facts = [
        (_("State"), state(change.status)),
        (_("Author"), with_note(change.author_name, when(change.created_at))),
        (_("Reason"), change.reason),
        (_("Decided by"), change.decided_by and with_note(change.decided_by, when(change.decided_at))),
        (_("Reason for the decision"), change.decision_reason),
        (_("Revision"), change.revision),
        (_("Rolls back"), links.pop(change.reverts_id or 0, None)),
        (_("Rolled back by"), together(*links.values())),
    ]
    return Facts("", facts)


def _decision(actor: Actor, change: Change, form: ReasonForm) -> list[Block | None]:
    if changes.is_author(actor, change):
        waiting = Notice(_("Someone other than its author must approve a change."), "busy")
        return [waiting, Form([form], [Submit(_("Withdraw"), "decline", "danger")])]
    if not changes.may_approve(actor, change):
        return [Notice(_("Only someone who could make this change may decide on it."), "busy")]
    decline = Submit(_("Decline"), "decline", "danger")
    try:
        checked = preview(actor, changes.proposed_edits(change))
    except Problem as problem:
        text = _("This can no longer be approved. %(why)s") % {"why": problem.detail}
        return [Notice(text, "bad"), Form([form], [decline])]
    return [*effect_of(actor, checked), Form([form], [Submit(_("Approve"), "approve"), decline])]


def _late(form: ReasonForm) -> Notice | None:
    """Somebody else decided while this viewer had the page open."""
    return Notice(_("This change is no longer waiting for approval."), "bad") if form.errors else None
