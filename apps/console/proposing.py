"""Every edit goes the same way: a form, then its difference and effect, then the one write path."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.forms import Form as DjangoForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext as _

from apps.configuration import changes, rollback
from apps.configuration.models import Change
from apps.configuration.previews import Preview, preview
from apps.configuration.steps import Edit
from apps.console import differences, words
from apps.console.blocks import Action, Block, Form, Notice, Submit, Table, url
from apps.console.effects import effect_of
from apps.console.forms.plain import ReasonForm, attempt
from apps.console.page import show
from apps.console.site import actor_of
from apps.console.viewer import TYPED_IN
from apps.kernel.model.problems import Problem
from apps.tenancy.actor import Actor

MOST_OBJECTS_SHOWN = 200

_OWN_INPUTS = ("csrfmiddlewaretoken", "step", "reason", "previewed", *TYPED_IN)


class ConfirmationForm(ReasonForm):
    previewed = forms.IntegerField(widget=forms.HiddenInput)
    """The revision that was shown: an object changed since then makes the edit stale."""


@dataclass(frozen=True)
class Proposal:
    """`edits` is called once `forms` are valid. With no forms, the preview is the first page.

    The last of `trail` is where cancelling leads, and saving too unless `landing` says otherwise.
    """

    title: str
    trail: Sequence[Action]
    edits: Callable[[], list[Edit]]
    forms: Sequence[DjangoForm] = ()
    intro: Block | None = None
    reverts: Change | None = None
    landing: Callable[[list[Edit]], str] | None = None
    carried: Callable[[], list[tuple[str, str]]] = list
    """Inputs for the preview page to send back, beside those that were posted."""
    then: Callable[[Change | None], None] = lambda change: None
    """Runs in the transaction that saves it."""
    located: Callable[[], AbstractContextManager[None]] = nullcontext
    """Rewords a refusal of the edits to say where they were written."""


def propose(request: HttpRequest, actor: Actor, proposal: Proposal) -> HttpResponse:
    step = request.POST.get("step")
    if not proposal.forms:
        return _previewed_or_saved(request, actor, proposal)
    stale = []

    def go_on() -> HttpResponse:
        try:
            return _previewed_or_saved(request, actor, proposal)
        except Problem as problem:
            if problem.code == "STALE_EDIT":
                stale.append(Action(_("Open the current version"), request.get_full_path()))
            raise

    if step != "back" and (response := attempt(go_on, *proposal.forms)):
        return response
    return show(
        request,
        proposal.title,
        proposal.intro,
        Notice(_("Nothing was saved. What you typed is still below."), "busy", stale) if stale else None,
        Form(proposal.forms, [Submit(_("Preview"), "preview")], proposal.trail[-1].href),
        trail=proposal.trail,
    )


def announce(request: HttpRequest, change: Change | None, landing: str) -> HttpResponse:
    if change is None:
        messages.info(request, _("Nothing differs, so nothing was saved."))
    elif change.status == Change.Status.PENDING:
        messages.warning(request, _("Not in effect yet: a second person must approve this change."))
        landing = url("change", change.pk)
    else:
        saved = _("Saved as change %(change)s.") % {"change": change}
        if rollback.may_undo(actor_of(request), change):
            undo = url("change_roll_back", change.pk)
            saved = format_html('{} <a class="undo" href="{}">{}</a>', saved, undo, _("Roll back"))
        messages.success(request, saved)
    return redirect(landing)


def _previewed_or_saved(request: HttpRequest, actor: Actor, proposal: Proposal) -> HttpResponse:
    edits = proposal.edits()
    confirmation = ConfirmationForm(request.POST if request.POST.get("step") == "save" else None)
    with proposal.located():
        if not confirmation.is_valid():
            return _preview_page(request, actor, proposal, preview(actor, edits), confirmation)
        reason, revision = confirmation.cleaned_data["reason"], confirmation.cleaned_data["previewed"]
        change = changes.submit(
            actor, edits, reason=reason, revision=revision, reverts=proposal.reverts, then=proposal.then
        )
    return announce(request, change, proposal.landing(edits) if proposal.landing else proposal.trail[-1].href)


def _preview_page(
    request: HttpRequest, actor: Actor, proposal: Proposal, checked: Preview, confirmation: ConfirmationForm
) -> HttpResponse:
    confirmation.initial["previewed"] = checked.revision
    typed = [
        (name, each) for name, values in request.POST.lists() if name not in _OWN_INPUTS for each in values
    ]
    back = [Submit(_("Back to the form"), "back", "")] if proposal.forms else []
    blocks: list[Block | None] = [None if proposal.forms else proposal.intro]
    if checked.steps:
        save = Submit(_("Send for approval") if checked.needs_approval else _("Save"), "save")
        blocks += [_difference(checked), *effect_of(actor, checked)]
        if checked.needs_approval:
            blocks.append(Notice(_("This takes effect only when a second person approves it."), "busy"))
        blocks.append(
            Form([confirmation], [save, *back], proposal.trail[-1].href, typed + proposal.carried())
        )
    else:
        blocks += [Notice(_("Nothing would change.")), Form([], back, proposal.trail[-1].href, typed)]
    return show(request, _("%(title)s: preview") % {"title": proposal.title}, *blocks, trail=proposal.trail)


def _difference(checked: Preview) -> Table:
    steps = checked.steps
    new = sum(step.before is None for step in steps)
    note = _("%(new)s new, %(changed)s changed.") % {
        "new": words.number(new),
        "changed": words.number(len(steps) - new),
    }
    if len(steps) > MOST_OBJECTS_SHOWN:
        note += " " + _("The first %(count)s are shown.") % {"count": MOST_OBJECTS_SHOWN}
    rows = differences.step_rows(steps[:MOST_OBJECTS_SHOWN])
    return Table(_("What changes"), differences.step_columns(), rows, note=note if len(steps) > 1 else "")
