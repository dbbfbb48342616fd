"""What an item affects, since when, by which policy, until when, and who can change it."""

import re

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from apps.attention import wording
from apps.attention.models import Item, Receiver
from apps.configuration.kinds import KINDS
from apps.console import words
from apps.console.blocks import Action, Block, Facts, link, meter, together, url, with_note
from apps.console.cells import to_admission, to_object, when
from apps.console.pages.attention import display
from apps.console.pages.ops.diagnosis import band
from apps.console.vocabulary import label, value_name
from apps.kernel.money import to_nanos
from apps.tenancy import access
from apps.tenancy.actor import Actor


def facts_of(actor: Actor, item: Item) -> list[tuple[str, object]]:
    evidence = item.evidence
    kind, object_id = (item.kind, item.object_id) if item.kind else ("resource", item.resource_id)
    selectors = [
        f"{label(key)}: {value}" for key, value in evidence.get("selectors", {}).items() if key != "tenant"
    ]
    if evidence.get("others"):
        selectors = [words.and_more("; ".join(selectors), evidence["others"])]
    is_seen = kind in KINDS and access.visible(actor, KINDS[kind].model).filter(pk=object_id).exists()
    return [
        (_("Severity"), display.severity(item)),
        (_("State"), with_note(display.standing(item), when(item.snoozed_until))),
        (
            _("Affects"),
            object_id
            and with_note(to_object(kind, object_id) if is_seen else object_id, "; ".join(selectors)),
        ),
        (_("Also affects"), words.some_of(evidence.get("dependants", []))),
        (_("Tenant"), item.tenant),
        (_("Used"), _use(item)),
        (_("Overload band"), "band" in evidence and band(evidence["band"])),
        (_("Priorities put off"), ", ".join(map(value_name, evidence.get("deferredPriorities", ())))),
        (
            _("Waiting"),
            evidence.get("waiting")
            and link(words.number(evidence["waiting"]), url("queue", resource=object_id)),
        ),
        (
            _("Change"),
            "changeId" in evidence and link(f"#{evidence['changeId']}", url("change", evidence["changeId"])),
        ),
        (_("Request"), "requestId" in evidence and to_object("raiserequest", evidence["requestId"])),
        (_("Latest"), "admissionId" in evidence and to_admission(evidence["admissionId"])),
        (_("Plan"), "planId" in evidence and to_object("plan", evidence["planId"])),
        (_("Deliveries"), _receiver(actor, item)),
        (_("Began"), with_note(when(item.since), _("%(time)s ago") % {"time": words.ago(item.since)})),
        (_("Ended"), when(item.resolved_at)),
        (_("Should recover"), None if item.is_resolved else _recovery(item)),
        (_("Policy"), display.say(item, item.policy)),
        (_("Who can change it"), wording.who_can_change(item)),
        (_("Assigned to"), item.assignee and item.assignee.get_username()),
    ]


def _receiver(actor: Actor, item: Item) -> str | None:
    for route in ("webhook", "channel"):
        receiver_id = item.evidence.get(f"{route}Id")
        if receiver_id and access.visible(actor, Receiver, "owner").filter(pk=receiver_id).exists():
            return link(item.evidence["name"], url(route, receiver_id))
    return None


def _use(item: Item) -> str | None:
    evidence = item.evidence
    if not {"consumed", "limit"} <= evidence.keys():
        return None
    used, limit = (to_nanos(str(evidence[each])) for each in ("consumed", "limit"))
    amounts = {
        name: display.in_words("amount", evidence[key], evidence.get("currency") or "")
        for name, key in (("used", "consumed"), ("limit", "limit"))
    }
    return together(meter(used, limit, display.TONES[item.severity]), _("%(used)s of %(limit)s") % amounts)


def _recovery(item: Item) -> str:
    if item.closes_at and item.linger_ms:
        return _("It has; the item closes if that lasts")
    if item.evidence.get("why") in ("circuit", "tenant") and item.recovers_at:
        return _("If the next trial call succeeds, %(when)s") % {"when": words.from_now(item.recovers_at)}
    if item.recovers_at:
        return capfirst(words.from_now(item.recovers_at))
    if drain_ms := item.evidence.get("drainMs"):
        return _("In about %(time)s, if no more work comes") % {"time": words.rough_duration(drain_ms)}
    may_pass = item.kind == "resource" or item.closes_at or "planId" in item.evidence
    return _("Not known") if may_pass else _("Not until someone acts")


def evidence_of(actor: Actor, item: Item) -> Block | None:
    """A recommendation shows every figure behind it."""
    if not re.search("FORECAST|PROACTIVE", item.alert) or "planId" in item.evidence:
        return None
    currency = item.evidence.get("currency") or ""
    facts = [
        (label(key), display.in_words(wording.unit_of(key), value, currency))
        for key, value in item.evidence.items()
        if type(value) in (str, int, float) and key not in ("id", "currency", "field", "value")
    ]
    if item.kind not in KINDS or not access.visible(actor, KINDS[item.kind].model).filter(pk=item.object_id):
        return Facts(_("Evidence"), facts)
    forecast = url("forecast", KINDS[item.kind], item.object_id, tenant=item.tenant)
    return Facts(_("Evidence"), facts, [Action(_("Forecast"), forecast, "small")])
