"""API keys: issued, shown once, limited, rotated and revoked."""

import json
import shlex
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import leases
from apps.configuration import shapes
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import (
    Action,
    Facts,
    Form,
    Notice,
    Snippet,
    Submit,
    link,
    url,
    with_note,
)
from apps.console.cells import state, when
from apps.console.forms.outline import outline
from apps.console.forms.plain import ReasonForm, attempt, once, posted, reason_field
from apps.console.forms.structured import StructForm
from apps.console.lists.base import Column, ListAdmin
from apps.console.page import require, show
from apps.console.pages.audit import history
from apps.console.vocabulary import value_name
from apps.kernel.model.schema import Shape
from apps.listing.filters import Where
from apps.listing.people import KeyFilters
from apps.tenancy import access, issuing, keys
from apps.tenancy.actor import ALL, Actor
from apps.tenancy.governed import SERVING
from apps.tenancy.models import ApiKey, Tenant


class Filters(KeyFilters):
    ended = Where(
        gettext_lazy("Ended"), Literal["1"], lambda rows, _ended: rows
    )  # as bookmarks ask: see `narrow`


class RotationForm(forms.Form):
    overlap = forms.CharField(
        label=gettext_lazy("The old key works for another"),
        help_text=gettext_lazy("Time to move its callers to the new one. At most 30 d."),
        initial=words.duration(issuing.DEFAULT_OVERLAP // timedelta(milliseconds=1)),
    )
    reason = reason_field()

    def clean_overlap(self) -> timedelta:
        ms = words.read_duration(self.cleaned_data["overlap"])
        if ms > issuing.MAX_OVERLAP // timedelta(milliseconds=1):
            raise forms.ValidationError(_("Expected an overlap of at most 30 days."))
        return timedelta(milliseconds=ms)


class CallRate(Shape, frozen=True):
    calls_per_second: issuing.CallRate | None = None


class Keys(ListAdmin[ApiKey]):
    model, filterset_class, viewed_by = ApiKey, Filters, "owner"
    title = gettext_lazy("Keys")
    advice = gettext_lazy("No keys yet. Every program that asks for capacity needs one.")
    list_filter = ("status", "role", "tenant")
    ordering, sortable_by = ("id",), ("name", "role", "last_used_at", "expires_at")
    exported = ("id", "name", "role", "tenants", "status", "created_at", "last_used_at", "expires_at")

    def columns(self, rows: Sequence[ApiKey]) -> list[Column[ApiKey]]:
        return [
            Column(
                _("Key"),
                lambda key: with_note(link(key.name or key.id, url("key", key.id)), key.name and key.id),
                "name",
            ),
            Column(_("Role"), lambda key: value_name(key.role), "role"),
            Column(_("Tenants"), lambda key: _listed(key.tenants)),
            Column(_("State"), lambda key: state(key.status)),
            Column(_("Last used"), lambda key: when(key.last_used_at) or _("Never"), "last_used_at"),
            Column(_("Expires"), lambda key: when(key.expires_at), "expires_at"),
        ]

    def narrow(self, rows: QuerySet[ApiKey], given: Mapping[str, Any]) -> QuerySet[ApiKey]:
        is_live = Q(pk__in=keys.live())
        return rows if given["status"] else rows.filter(~is_live if given["ended"] else is_live)

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        return {"status": {"": _("In use")}}

    def buttons(self, request: HttpRequest) -> list[Action]:
        return [Action(_("Create a key"), url("key_add"), "primary")]


def read(request: HttpRequest, actor: Actor, key_id: str) -> HttpResponse:
    key = access.get(actor, ApiKey, key_id)
    facts = [
        (_("Id"), key.id),
        (_("State"), state(key.status)),
        (_("Role"), value_name(key.role)),
        (_("Tenants"), _listed(key.tenants)),
        (_("Resources"), _listed(key.resources)),
        (_("Capabilities"), _listed(key.capabilities)),
        (_("Bound to the user"), key.user),
        (_("Bound to the agent"), key.agent),
        (
            _("Bound to the labels"),
            ", ".join(f"{name}={value}" for name, value in (key.labels or {}).items()),
        ),
        (_("Highest priority"), value_name(key.max_priority)),
        (_("Calls a second"), str(key.calls_per_second or _("No limit"))),
        (_("Created"), with_note(when(key.created_at), key.created_by)),
        (_("Last used"), when(key.last_used_at) or _("Never")),
        (_("Expires"), when(key.expires_at) or _("Never")),
        (_("Revoked"), when(key.revoked_at)),
        (_("Replaced by"), key.replaced_by and link(key.replaced_by, url("key", key.replaced_by))),
    ]
    live = key.status == "LIVE"
    actions = [
        Action(_("Limit its calls"), url("key_limit", key.id)) if live else None,
        Action(_("Rotate"), url("key_rotate", key.id)) if live and not key.replaced_by else None,
        Action(_("Revoke"), url("key_revoke", key.id), "danger") if live else None,
        Action(_("End its leases"), url("key_revoke", key.id), "danger")
        if not live and leases.of_key(key)
        else None,
    ]
    blocks = Facts("", facts), history(actor, "key", key.id)
    return show(request, str(key), *blocks, trail=_trail(), actions=actions)


def create(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "owner")
    tenants = list(access.visible(actor, Tenant).filter(state__in=SERVING).values_list("id", flat=True)[:2])
    suggested = {"tenants": tenants} if len(tenants) == 1 else None
    terms = StructForm(
        outline(issuing.KeyTerms).requiring("tenants"),
        None if posted(request) else suggested,
        posted(request),
    )
    why = ReasonForm(posted(request))

    def issue() -> tuple[ApiKey, str]:
        return issuing.create(actor, shapes.read(terms.value, issuing.KeyTerms), **why.cleaned_data)

    if issued := attempt(once(request, issue), terms, why):
        return _show_once(request, actor, *issued)
    form = Form([terms, why], [Submit(_("Create the key"))], url("keys"))
    return show(request, _("Create a key"), form, trail=_trail())


def limit(request: HttpRequest, actor: Actor, key_id: str) -> HttpResponse:
    key = access.get(actor, ApiKey, key_id)
    current = None if posted(request) else {"callsPerSecond": key.calls_per_second}
    rate, why = StructForm(outline(CallRate), current, posted(request)), ReasonForm(posted(request))

    def save() -> ApiKey:
        wanted = shapes.read(rate.value, CallRate).calls_per_second
        return issuing.limit(actor, key.id, calls_per_second=wanted, **why.cleaned_data)

    if attempt(save, rate, why):
        return redirect(url("key", key.id))
    block = Form([rate, why], [Submit(_("Save"))], url("key", key.id))
    return show(request, _("Limit its calls"), block, trail=_trail(key))


def rotate(request: HttpRequest, actor: Actor, key_id: str) -> HttpResponse:
    key = access.get(actor, ApiKey, key_id)
    form = RotationForm(posted(request))
    if issued := attempt(lambda: issuing.rotate(actor, key.id, **form.cleaned_data), form):
        return _show_once(request, actor, *issued)
    said = [_("You get a new key on the same terms.")]
    if ends := issuing.renewed_expiry(actor, key):
        said.append(
            _("It lasts as long as this one was given, until %(time)s.") % {"time": words.moment(ends)}
        )
    notice = Notice(" ".join(said))
    block = Form([form], [Submit(_("Rotate"))], url("key", key.id))
    return show(request, _("Rotate"), notice, block, trail=_trail(key))


def revoke(request: HttpRequest, actor: Actor, key_id: str) -> HttpResponse:
    key = access.get(actor, ApiKey, key_id)
    form = ReasonForm(posted(request))
    if running := len(leases.of_key(key)):
        form.fields["end_leases"] = forms.BooleanField(
            label=_("Also end its running leases (%(count)s)") % {"count": words.number(running)},
            help_text=_(
                "Otherwise they hold their capacity until they expire, or another key completes them."
            ),
            required=False,
        )
    if attempt(lambda: issuing.revoke(actor, key.id, reason=form.cleaned_data["reason"]), form):
        if form.cleaned_data.get("end_leases"):
            leases.end_keys(actor, key, reason=form.cleaned_data["reason"])
        messages.success(request, _("The key was revoked."))
        return redirect(url("key", key.id))
    notice = Notice(_("Calls with this key will be refused at once. This cannot be undone."), "busy")
    block = Form([form], [Submit(_("Revoke"), style="danger")], url("key", key.id))
    return show(request, _("Revoke"), notice, block, trail=_trail(key))


def example_call(request: HttpRequest, actor: Actor, token: str, key: ApiKey | None = None) -> Snippet:
    """A first call that works as it stands, for a resource and a tenant that the key may use."""
    tenants = access.visible(actor, Tenant).filter(state__in=SERVING)
    tenant = key.tenants[0] if key and key.tenants else tenants.values_list("id", flat=True).first()
    resources = access.visible(actor, Resource).filter(state__in=SERVING, tenant__in=["", tenant])
    resource = key.resources[0] if key and key.resources else resources.values_list("id", flat=True).first()
    body: object = {"requirements": [{"resourceId": resource or "RESOURCE"}]}
    if key and key.capabilities:
        body = {"capability": key.capabilities[0]}
    address = f"{_origin(request)}/api/v1/admissions"
    headers = f'-H "Authorization: Bearer {token}" \\\n  -H "Capacity-Tenant: {tenant or "TENANT"}"'
    lines = [
        f"answer=$(curl -sS {address} \\\n  {headers} \\\n  --json {shlex.quote(json.dumps(body))})",
        'echo "$answer"',
        """id=$(echo "$answer" | sed -E 's/.*"admissionId":"([^"]*)".*/\\1/')""",
        f"curl -sS \"{address}/$id/complete\" \\\n  {headers} \\\n  --json '{{}}'",
    ]
    note = _("Your work goes between the two calls. It will show under Admissions.")
    return Snippet(_("Ask for capacity"), "\n".join(lines), note)


def _for_sdks(request: HttpRequest, actor: Actor, token: str, key: ApiKey) -> list[Snippet]:
    """The two lines that send each SDK through the gateway, if the key has a model there to call."""
    models = access.visible(actor, Resource).filter(state__in=SERVING, type="LLM", data__has_key="upstream")
    if key.tenants:
        models = models.filter(tenant__in=["", *key.tenants])
    if not (models.filter(id__in=key.resources) if key.resources else models).exists():
        return []
    has_one_tenant = len(key.tenants or ()) == 1
    note = (
        ""
        if has_one_tenant
        else _("This key has several tenants, so each call names one in Capacity-Tenant.")
    )
    return [
        Snippet(
            _("Send %s's SDK through the gateway") % maker,
            f"export {maker.upper()}_BASE_URL={_origin(request)}{path}\n"
            f"export {maker.upper()}_API_KEY={token}",
            note,
        )
        for maker, path in (("OpenAI", "/gateway/v1"), ("Anthropic", "/gateway"))
    ]


def _origin(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def _show_once(request: HttpRequest, actor: Actor, key: ApiKey, token: str) -> HttpResponse:
    """In the reply itself, since a redirect would need the token stored somewhere."""
    return show(
        request,
        _("Your new key"),
        Notice(_("Copy it now. It is not stored, and will never be shown again."), "busy"),
        Snippet(str(key), token),
        *(_for_sdks(request, actor, token, key) if key.role == "planner" else ()),
        example_call(request, actor, token, key) if key.role == "planner" else None,
        trail=_trail(),
        actions=[Action(_("Done"), url("key", key.id), "primary")],
    )


def _listed(ids: list[str] | None) -> str:
    return _("All") if ids in (None, [ALL]) else words.some_of(ids or [])


def _trail(key: ApiKey | None = None) -> list[Action]:
    return [Action(_("Keys"), url("keys")), *([Action(str(key), url("key", key.id))] if key else [])]
