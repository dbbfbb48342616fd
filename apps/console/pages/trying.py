"""A dry run: the real decision for a request, with nothing stored or held."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.admission import live
from apps.configuration import shapes
from apps.console import balances, reasons, words
from apps.console.blocks import Block, Form, Notice, Submit, Table, badge, together
from apps.console.forms.inputs import suggesting
from apps.console.forms.outline import outline
from apps.console.forms.plain import attempt, posted
from apps.console.forms.structured import StructForm
from apps.console.page import require, show
from apps.console.pages.queue import caller_for
from apps.kernel.answers import Answer
from apps.kernel.requests import AdmissionRequest
from apps.kernel.views.figures import Figures
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING
from apps.tenancy.models import Tenant

_ASKED = ("requirements", "capability", "userId", "agentId", "priority", "deadline", "maxWaitMs", "maxCost")


def try_request(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    tenants = access.visible(actor, Tenant).filter(state__in=SERVING)
    form = StructForm(outline(AdmissionRequest).only(*_ASKED), _suggested(request), posted(request))
    form.fields["capability"].help_text = _("Name a capability here, or resources below.")
    asking = forms.Form(posted(request))
    asking.fields["tenant"] = forms.ModelChoiceField(
        tenants,
        label=_("Tenant"),
        initial=tenants.first(),
        widget=suggesting("tenants"),
        error_messages={"invalid_choice": _("There is no such tenant.")},
    )

    def dry_run() -> tuple[Answer, list[Figures]]:
        asked = shapes.read(form.value, AdmissionRequest)
        return live.dry_run(caller_for(actor, "viewer"), asking.cleaned_data["tenant"].id, asked)

    result = attempt(dry_run, form, asking)
    return show(
        request,
        _("Try a request"),
        *(
            _result(actor, *result)
            if result
            else [Notice(_("See what a request would be told now. Nothing is stored or held."))]
        ),
        Form([asking, form], [Submit(_("Try it"))]),
    )


def _suggested(request: HttpRequest) -> dict[str, Any] | None:
    if posted(request):
        return None
    if "capability" in request.GET:
        return {"capability": request.GET["capability"]}
    return {"requirements": [{"resourceId": request.GET.get("resource")}]}


def _result(actor: Actor, answer: Answer, checked: list[Figures]) -> list[Block]:
    binding = answer.limited_by and (answer.limited_by.kind, answer.limited_by.id)
    rows = [
        [
            together(
                (each.kind, each.id) == binding and not each.fits and badge(_("Binds"), "bad"),
                reasons.limit_named(balances.name_of(each)),
            ),
            words.amount(each.asked, each.currency),
            *balances.cells(each),
        ]
        for each in sorted(checked, key=lambda each: each.fits)
    ]
    table = Table(
        _("Limits checked"), ["", _("Asks for"), *balances.columns()], rows, _("No limit applied to it.")
    )
    return [reasons.verdict(actor, answer), table]
