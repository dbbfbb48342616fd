"""A dry run: the real decision for a request, with nothing stored or held."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.admission import live
from apps.configuration import shapes
from apps.configuration.models import Capability, Resource
from apps.console import checks, reasons
from apps.console.blocks import Block, Form, Notice, Submit
from apps.console.forms import currencies
from apps.console.forms.inputs import suggesting
from apps.console.forms.outline import outline
from apps.console.forms.plain import attempt, posted
from apps.console.forms.structured import StructForm
from apps.console.page import require, show
from apps.console.pages.ops import diagnosis, pools
from apps.kernel.model.problems import invalid
from apps.kernel.model.requests import AdmissionRequest
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING
from apps.tenancy.models import Tenant

_DETAILS = (
    "userId",
    "agentId",
    "workflowId",
    "executionId",
    "labels",
    "priority",
    "deadline",
    "maxWaitMs",
    "maxCost",
    "minTrust",
    "minReliabilityPercent",
)


def try_request(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    part, data = outline(AdmissionRequest), posted(request)
    row = (
        {} if "capability" in request.GET else {"requirements": [{"resourceId": request.GET.get("resource")}]}
    )
    asking = _asking_form(request, actor)
    needs = StructForm(part.only("requirements"), None if data else row, data)
    details = StructForm(part.only(*_DETAILS), None, data)
    if data:
        ids = [needs[name].value() or "" for name in needs.fields if name.endswith(".resourceId")]
        named = access.visible(actor, Resource).filter(
            id__in=[id_.strip() for id_ in ids if id_.isprintable()]
        )
        priced_in = currencies.of(actor, (row.entity for row in named))
        needs.price_in(priced_in)
        details.price_in(priced_in)

    def dry_run() -> list[Block | None]:
        tenant, capability = (asking.cleaned_data[name] for name in ("tenant", "capability"))
        if bool(capability) == bool(needs.value):
            raise invalid(None, _("Name either a capability or some resources."))
        asked = shapes.read(
            needs.value | details.value | {"capability": capability and capability.id}, AdmissionRequest
        )
        answer, checked = live.dry_run(live.caller_for(actor, "viewer"), tenant.id, asked)
        limit = answer.limited_by
        return [
            reasons.verdict(actor, answer, checked),
            *diagnosis.notices(actor, [limit.id] if limit and limit.kind == "RESOURCE" else []),
            checks.as_they_stand(actor, checked, limit),
            pools.routing_tried(asked, answer),
        ]

    intro = Notice(_("See what a request would be told now. Nothing is stored or held."))
    result = attempt(dry_run, needs, asking, details) or [intro]
    return show(request, _("Try a request"), *result, Form([asking, needs, details], [Submit(_("Try it"))]))


def _asking_form(request: HttpRequest, actor: Actor) -> forms.Form:
    tenants, capabilities = (
        access.visible(actor, model).filter(state__in=SERVING) for model in (Tenant, Capability)
    )
    unknown = {"invalid_choice": _("This does not exist, or you cannot see it.")}
    form = forms.Form(posted(request), initial={"tenant": tenants.first()} | request.GET.dict())
    form.fields["tenant"] = forms.ModelChoiceField(
        tenants, label=_("Tenant"), widget=suggesting("tenants"), error_messages=unknown
    )
    form.fields["capability"] = forms.ModelChoiceField(
        capabilities,
        label=_("Capability"),
        help_text=_("Name a capability here, or resources below."),
        required=False,
        widget=suggesting("capabilities"),
        error_messages=unknown,
    )
    return form
