"""Asking what a change would have done to recorded traffic, and following the replay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

import msgspec
from django import forms
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.ledger import sums
from apps.configuration import documents, limits, published, shapes
from apps.configuration.previews import Preview
from apps.console import differences, words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Form,
    Live,
    Notice,
    Submit,
    Table,
    Tone,
    badge,
    link,
    meter,
    together,
    url,
)
from apps.console.cells import when
from apps.console.forms.inputs import MomentField, suggesting
from apps.console.forms.plain import attempt, posted
from apps.console.lists.base import Column, ListAdmin
from apps.console.page import require, show
from apps.console.pages.insights import what_if_answer, wording
from apps.console.pages.insights.trial_limit import TrialLimitForm
from apps.console.vocabulary import label
from apps.insights.models import WhatIf
from apps.insights.what_if import asking
from apps.insights.what_if.shapes import Altered, Question, Search, TraceTerms, Traffic
from apps.kernel.model.configured_limits import rate_field
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.problems import invalid
from apps.kernel.model.values import DAY_MS, HOUR_MS, SECOND_MS
from apps.listing.what_ifs import WhatIfFilters
from apps.tenancy import access
from apps.tenancy.actor import Actor

MOST_OBJECTS = 200

_OFFER_LASTS_SECONDS = 24 * 3600
_STATUSES: dict[str, tuple[object, Tone]] = {
    "PENDING": (gettext_lazy("Waiting"), "plain"),
    "RUNNING": (gettext_lazy("Running"), "busy"),
    "DONE": (gettext_lazy("Completed"), "good"),
    "FAILED": (gettext_lazy("Failed"), "bad"),
}


@dataclass(frozen=True)
class Offer:
    """Under a change's preview. The change travels signed, as proof that this person could make it."""

    template: ClassVar = "console/insights/offer.html"
    change: str


def offer(actor: Actor, preview: Preview) -> list[Block]:
    if len(preview.steps) > MOST_OBJECTS or not (altered := asking.altered_by(preview)):
        return []
    return [Offer(signing.dumps(msgspec.to_builtins(altered), salt=_salt(actor), compress=True))]


class WhatIfForm(forms.Form):
    start = MomentField(label=gettext_lazy("From"))
    to = MomentField(label=gettext_lazy("Until"), help_text=gettext_lazy("Empty: now."), required=False)
    traffic = forms.CharField(
        label=gettext_lazy("Times the traffic"),
        help_text=gettext_lazy("2 doubles the work that you can see."),
    )
    change = forms.CharField(widget=forms.HiddenInput, required=False)

    def clean_traffic(self) -> Decimal:
        return Decimal(words.read_number(self.cleaned_data["traffic"]))


def _limits_of_resources() -> list[tuple[str, str]]:
    return [(each, label(each)) for each in dict.fromkeys([*limits.CAPACITY_LIMITS, *_rates_in_use()])]


class SearchForm(forms.Form):
    folded_as = gettext_lazy("Find the smallest limit")

    resource = forms.CharField(
        label=gettext_lazy("Find the smallest limit of"),
        help_text=gettext_lazy("A resource. Empty: no search."),
        required=False,
        widget=suggesting("resources"),
    )
    field = forms.ChoiceField(
        label=gettext_lazy("Limit"),
        choices=_limits_of_resources,
        required=False,
        initial="maxConcurrency",
    )
    wait = forms.CharField(
        label=gettext_lazy("Target wait"),
        help_text=gettext_lazy("For 19 in 20 of its requests."),
        required=False,
        initial="5 s",
    )

    def clean_wait(self) -> int:
        return words.read_duration(self.cleaned_data["wait"] or "0")

    def search(self) -> Search | None:
        given = self.cleaned_data
        wanted = {"id": given["resource"], "field": given["field"] or None, "targetWaitMs": given["wait"]}
        return shapes.read(wanted, Search) if given["resource"] else None


class TraceForm(forms.Form):
    folded_as = gettext_lazy("Play a trace")
    inputs_of = {
        "trace.csv": "trace",
        "trace.tenant": "tenant",
        "trace.resource": "asked",
        "trace.at": "at",
        "trace.amounts": "amounts",
    }

    trace = forms.FileField(
        label=gettext_lazy("Or play a trace"),
        help_text=gettext_lazy("A CSV file with a row for each request, in place of the recorded period."),
        required=False,
    )
    tenant = forms.CharField(label=gettext_lazy("Its tenant"), required=False, widget=suggesting("tenants"))
    asked = forms.CharField(
        label=gettext_lazy("Its resource"), required=False, widget=suggesting("resources")
    )
    at = forms.CharField(label=gettext_lazy("Column of the time"), required=False)
    amounts = forms.CharField(
        label=gettext_lazy("Columns of the amounts"),
        help_text=gettext_lazy("Such as inputTokens=ContextTokens, outputTokens=GeneratedTokens."),
        required=False,
    )
    lasts = forms.CharField(label=gettext_lazy("Each request lasts"), required=False, initial="1 s")

    def clean_lasts(self) -> int:
        return words.read_duration(self.cleaned_data["lasts"] or "1 s")

    def parts(self) -> tuple[TraceTerms, str] | None:
        given = self.cleaned_data
        if not given["trace"]:
            return None
        pairs = (each.partition("=") for each in given["amounts"].split(",") if each.strip())
        terms = {"tenant": given["tenant"], "resource": given["asked"], "at": given["at"]}
        terms |= {
            "meanMs": given["lasts"],
            "amounts": {unit.strip(): name.strip() for unit, _is, name in pairs},
        }
        return shapes.read(terms, TraceTerms, "trace"), documents.decode(given["trace"].read())


class WhatIfs(ListAdmin[WhatIf]):
    model, filterset_class = WhatIf, WhatIfFilters
    title = gettext_lazy("What-if")
    advice = gettext_lazy(
        "Replay recorded work at a multiple of its traffic, or find the smallest limit that would do. "
        "To try a change, edit an object and press “What would it have done?” in the preview."
    )
    list_filter = ("status", "from", "to")
    sortable_by = ("id", "status")
    exported = ("id", "created_at", "status", "question")

    def columns(self, rows: Sequence[WhatIf]) -> list[Column[WhatIf]]:
        return [
            Column(_("Question"), lambda row: link(_asked(asking.question_of(row)), url("what_if", row.id))),
            Column(_("Asked"), lambda row: when(row.created_at), "id"),
            Column(_("State"), _status, "status"),
        ]

    def records(self, rows: Sequence[WhatIf]) -> list[list[Any]]:
        return [[row.id, row.created_at, row.status, _asked(asking.question_of(row))] for row in rows]

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        return {"status": {status: name for status, (name, _tone) in _STATUSES.items()}}

    def buttons(self, request: HttpRequest) -> list[Action]:
        return [Action(_("New what-if"), url("what_if_add"), "primary")]


def ask(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    change = request.POST.get("change", "")
    altered, data = _altered(actor, change), None if request.POST.get("step") == "offer" else posted(request)
    since = to_datetime(sums.database_now() - DAY_MS * (7 if request.GET.get("period") == "week" else 1))
    form = WhatIfForm(data, initial={"start": since, "traffic": "1", "change": change})
    search = SearchForm(
        data, initial={name: request.GET[name] for name in request.GET.keys() & {"resource", "field"}}
    )
    trial = TrialLimitForm(actor, data, _limits_of_resources())
    trace = TraceForm(data, request.FILES if data else None)

    def start() -> WhatIf:
        given = form.cleaned_data
        traffic = shapes.read(given["traffic"], Traffic, "traffic")
        first, last = to_ms(given["start"]), to_ms(given["to"]) if given["to"] else None
        parts = trace.parts()
        since, until = (None, None) if parts else (first, last)
        return asking.ask(
            actor,
            asking.question(actor, since, until, traffic, altered or trial.altered, search.search(), parts),
        )

    if row := attempt(start, form, trial, search, trace):
        return redirect(url("what_if", row.id))
    shown = [form, trial, search, trace] if actor.holds_anywhere("owner") and not altered else [form, trace]
    block = Form(shown, [Submit(_("Run the replay"))], url("what_ifs"))
    notice = Notice(_("It replays recorded work on a copy. Nothing is changed."))
    return show(request, _("New what-if"), notice, _differences(altered), block, trail=[_to_list()])


def read(request: HttpRequest, actor: Actor, what_if_id: str) -> HttpResponse:
    row = access.get(actor, WhatIf, what_if_id)
    question, answer = asking.question_of(row), asking.answer_of(row)
    facts: list[tuple[str, object]] = [
        (_("From"), when(question.start)),
        (_("Until"), when(question.end)),
        (_("Times the traffic"), words.number(f"{question.traffic:g}")),
        (_("State"), _status(row)),
    ]
    if question.trace:
        facts.insert(0, (_("A trace of"), f"{question.trace.terms.tenant} → {question.trace.terms.resource}"))
    blocks: list[Block | None] = [Facts("", facts), _differences(question.altered)]
    if answer:
        tenants = [each.tenant for each in answer.tenants]
        blocks.insert(0, wording.simulated(actor, tenants) if tenants else None)
        blocks += what_if_answer.blocks(actor, question, answer)
    elif row.failure:
        blocks.append(Notice(_(row.failure), "bad"))
    every_ms = HOUR_MS if answer or row.failure else SECOND_MS
    return show(request, _asked(question), Live(blocks, every_ms), trail=[_to_list()])


def _asked(question: Question) -> str:
    if search := question.search:
        names = {"id": search.id, "wait": words.duration(search.target_wait_ms)}
        return _("The smallest limit of %(id)s for a wait of %(wait)s") % names
    if question.altered:
        return _("A change to %(ids)s") % {"ids": words.some_of([each.id for each in question.altered], 3)}
    return _("%(times)s times the traffic") % {"times": words.number(f"{question.traffic:g}")}


def _status(row: WhatIf) -> str:
    name, tone = _STATUSES[row.status]
    progress = [meter(round(100 * row.progress), 100), f"{row.progress:.0%}"] * (row.status == "RUNNING")
    return together(badge(name, tone), *progress)


def _differences(altered: list[Altered]) -> Table | None:
    steps = [each.step for each in altered]
    return (
        Table(_("What changes"), differences.step_columns(), differences.step_rows(steps)) if steps else None
    )


def _altered(actor: Actor, change: str) -> list[Altered]:
    try:
        data = signing.loads(change, salt=_salt(actor), max_age=_OFFER_LASTS_SECONDS) if change else []
    except signing.BadSignature:
        raise invalid(None, _("This preview is too old. Open it again.")) from None
    return msgspec.convert(data, list[Altered])


def _salt(actor: Actor) -> str:
    return f"what-if/{actor.id}"


def _to_list() -> Action:
    return Action(_("What-if"), url("what_ifs"))


def _rates_in_use() -> list[str]:
    """They name no resource, so every viewer may see them."""
    rates = (
        rate for each in published.current().configuration.resources for rate in each.capacity.rates or ()
    )
    return sorted({rate_field(rate.unit, rate.per).name for rate in rates})
