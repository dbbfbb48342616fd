"""One item: what is wrong, what can be done, and what has been."""

from datetime import datetime, timedelta

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from apps.attention import remedies, working
from apps.attention.cause import evidence_of
from apps.attention.causes import unknown_outcomes
from apps.attention.causes.plans import LatePlan
from apps.attention.models import Item, Note
from apps.audit import clock
from apps.audit.trail import MAX_REASON_CHARACTERS
from apps.configuration.kinds import KINDS
from apps.console import words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Form,
    Live,
    Notice,
    Submit,
    Table,
    together,
    url,
    with_note,
)
from apps.console.cells import state, to_admission, when
from apps.console.forms.inputs import MomentField, suggesting
from apps.console.forms.plain import attempt, posted, reason_field
from apps.console.page import show
from apps.console.pages import raises
from apps.console.pages.attention import display, facts, fixing
from apps.console.vocabulary import value_name
from apps.tenancy import access
from apps.tenancy.actor import Actor

NOTES_SHOWN = 100
ADMISSIONS_SHOWN = 20

_HAPPENED = {
    "open": pgettext_lazy("item history", "Opened"),
    "worsen": pgettext_lazy("item history", "Got worse"),
    "ease": pgettext_lazy("item history", "Got less severe"),
    "recur": pgettext_lazy("item history", "Its cause came back"),
    "reopen": pgettext_lazy("item history", "Its cause came back"),
    "escalate": pgettext_lazy("item history", "Escalated: nobody had answered"),
    "wake": pgettext_lazy("item history", "The snooze ended"),
    "close": pgettext_lazy("item history", "Closed: its cause ended"),
    "acknowledge": pgettext_lazy("item history", "Acknowledged"),
    "assign": pgettext_lazy("item history", "Assigned"),
    "snooze": pgettext_lazy("item history", "Snoozed"),
    "comment": pgettext_lazy("item history", "Commented"),
    "resolve": pgettext_lazy("item history", "Resolved"),
}


class NoteForm(forms.Form):
    text = forms.CharField(
        label=gettext_lazy("Comment, or reason"),
        max_length=MAX_REASON_CHARACTERS,
        required=False,
        widget=forms.TextInput({"class": "wide"}),
    )


class AssignForm(forms.Form):
    assignee = forms.CharField(
        label=gettext_lazy("Person"),
        help_text=gettext_lazy("A user name. Empty: nobody."),
        required=False,
        widget=suggesting("people"),
    )
    reason = reason_field()


class SnoozeForm(forms.Form):
    until = MomentField(
        label=gettext_lazy("Until"),
        help_text=gettext_lazy("It comes back then, or sooner if it gets worse."),
        initial=lambda: clock.now() + timedelta(hours=4),
    )
    reason = reason_field()


def read(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    item = access.get(actor, Item.objects.select_related("assignee"), number)
    form = NoteForm(posted(request))
    step, may_work = request.POST.get("step"), access.may(actor, item, "reviewer")
    if step == "resolve" and may_work and (left := _unknown_outcomes(item, may_work)) and left.rows:
        return _ask_to_accept(request, item, left, form)
    if attempt(lambda: _work(actor, number, step, form.cleaned_data["text"]), form):
        return redirect(request.path)
    submits = [Submit(_("Comment"), "comment", "")]
    if item.status in (Item.Status.OPEN, Item.Status.SNOOZED):
        submits.append(Submit(_("Acknowledge"), "acknowledge", ""))
    if not item.is_resolved and item.alert not in working.ANSWERED_ELSEWHERE:
        submits.append(Submit(_("Resolve"), "resolve", ""))
    actions = [
        Action(_("Assign"), url("attention_assign", number)),
        Action(_("Snooze"), url("attention_snooze", number)),
    ]
    blocks: list[Block | None] = [
        _summary(actor, item),
        Facts("", facts.facts_of(actor, item)),
        facts.figures_of(actor, item),
        _unknown_outcomes(item, may_work),
        _history(item),
    ]
    return show(
        request,
        display.say(item, item.title),
        Live(blocks, display.REFRESH_MS),
        Form([form], submits) if may_work or form.errors else None,
        trail=display.trail_to(),
        actions=actions if may_work and not item.is_resolved else (),
    )


def assign(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    item = access.get(actor, Item, number, "reviewer")
    form = AssignForm(posted(request), initial={"assignee": item.assignee or actor.name})
    if attempt(lambda: working.assign(actor, number, **form.cleaned_data), form):
        return redirect(url("attention_item", number))
    return fixing.ask(request, item, _("Assign"), form)


def snooze(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    item = access.get(actor, Item, number, "reviewer")
    form = SnoozeForm(posted(request))
    if attempt(lambda: working.snooze(actor, number, **form.cleaned_data), form):
        return redirect(url("attention_item", number))
    return fixing.ask(request, item, _("Snooze"), form)


def _ask_to_accept(request: HttpRequest, item: Item, left: Table, form: NoteForm) -> HttpResponse:
    text = _(
        "These admissions keep their estimated charges, and leave this list."
        " Each can still be reconciled from its own page."
    )
    title, trail = _("Accept the estimates"), display.trail_to(item)
    block = Form([form], [Submit(title, "accept", "danger")], trail[-1].href)
    return show(request, title, Notice(text, "busy"), left, block, trail=trail)


def _work(actor: Actor, number: int, step: str | None, text: str) -> Item:
    if step == "acknowledge":
        return working.acknowledge(actor, number, reason=text)
    if step in ("resolve", "accept"):
        return working.resolve(actor, number, reason=text)
    return working.comment(actor, number, text)


def _summary(actor: Actor, item: Item) -> Notice:
    if item.resolved_by:
        return Notice(_("Resolved by %(name)s.") % {"name": item.resolved_by}, "good")
    if item.is_resolved:
        return Notice(_("Closed: its cause has ended."), "good")
    offered = remedies.open_to(actor, item)
    buttons = [
        Action(str(fixing.LABELS[each]), url("attention_remedy", item.pk, each), "" if index else "primary")
        for index, each in enumerate(each for each in offered if each != "reconcile")
    ]
    evidence = evidence_of(item)
    if (full := evidence.full_limit()) and "raise" in set(remedies.suited(item)) - set(offered):
        row = access.visible(actor, KINDS[item.kind].model).filter(pk=item.object_id).first()
        which = {"field": full.field, "value": full.value}
        buttons += filter(None, [raises.remedy(actor, row, False, **which) if row else None])
    if isinstance(evidence, LatePlan):
        buttons.append(Action(_("Open the plan"), url("plan", evidence.plan_id), "primary"))
    text = display.say(item, item.summary or item.title)
    return Notice(text, display.TONES[item.severity], buttons)


def _unknown_outcomes(item: Item, may_work: bool) -> Table | None:
    if item.alert != unknown_outcomes.ALERT or item.is_resolved:
        return None
    rows = [
        [
            with_note(to_admission(each.id), each.request.execution_id),
            words.some_of([line.resource for line in each.lines if line.asked], 3),
            state(each.state),
            when(each.ended_at),
            Action(_("Reconcile"), url("admission_reconcile", each.id, item=item.pk), "small")
            if may_work
            else "",
        ]
        for each in (row.decoded() for row in unknown_outcomes.admissions_of(item)[:ADMISSIONS_SHOWN])
    ]
    columns = [_("Admission"), _("Resources"), _("State"), _("Ended"), ""]
    note = _("Resolving this item accepts the estimates of all that are left.")
    return Table(_("Unknown outcomes"), columns, rows, _("All are reconciled."), note=note)


def _history(item: Item) -> Table:
    rows = [
        [when(note.at), with_note(_happened(note), _detail(note)), note.actor_name or None, note.text or None]
        for note in reversed(list(item.notes.order_by("-id")[:NOTES_SHOWN]))
    ]
    return Table(_("History"), [_("Time"), _("What"), _("Who"), _("Comment, or reason")], rows)


def _happened(note: Note) -> str:
    return str(_HAPPENED.get(note.action) or fixing.LABELS[note.action])


def _detail(note: Note) -> str:
    detail = note.detail
    return together(
        detail.get("assignee"),
        detail.get("until")
        and _("Until %(time)s") % {"time": words.moment(datetime.fromisoformat(detail["until"]))},
        detail.get("changeId") and _("Change #%(number)s") % {"number": detail["changeId"]},
        detail.get("admissionId") and to_admission(detail["admissionId"]),
        detail.get("outcome") and value_name(detail["outcome"]),
    )
