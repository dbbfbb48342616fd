"""What an item affects, since when, by which policy, until when, and who can change it."""

import msgspec
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from apps.attention import wording
from apps.attention.cause import evidence_of
from apps.attention.causes.forecasts import Forecast
from apps.attention.causes.resources import ResourceTrouble
from apps.attention.evidence import Counter, Evidence, Link, Use
from apps.attention.models import Item, Receiver
from apps.configuration.kinds import KINDS
from apps.console import words
from apps.console.blocks import Action, Block, Facts, link, meter, together, url, with_note
from apps.console.cells import to_admission, to_object, when
from apps.console.pages.attention import display
from apps.console.pages.ops.diagnosis import band
from apps.console.vocabulary import label, value_name
from apps.kernel.model.money import to_nanos
from apps.tenancy import access
from apps.tenancy.actor import Actor


def facts_of(actor: Actor, item: Item) -> list[tuple[str, object]]:
    evidence = evidence_of(item)
    kind, object_id = (item.kind, item.object_id) if item.kind else ("resource", item.resource_id)
    is_seen = kind in KINDS and access.visible(actor, KINDS[kind].model).filter(pk=object_id).exists()
    return [
        (_("Severity"), display.severity(item)),
        (_("State"), with_note(display.standing(item), when(item.snoozed_until))),
        (
            _("Affects"),
            object_id
            and with_note(to_object(kind, object_id) if is_seen else object_id, _whose(evidence.counter())),
        ),
        (_("Tenant"), item.tenant),
        (_("Used"), _use(item, evidence.use())),
        *(_trouble(evidence) if isinstance(evidence, ResourceTrouble) else ()),
        *((each.label, _linked(actor, each)) for each in evidence.links()),
        (_("Began"), with_note(when(item.since), _("%(time)s ago") % {"time": words.ago(item.since)})),
        (_("Ended"), when(item.resolved_at)),
        (_("Should recover"), None if item.is_resolved else _recovery(item, evidence)),
        (_("Policy"), display.say(item, item.policy)),
        (_("Who can change it"), wording.who_can_change(item)),
        (_("Assigned to"), item.assignee and item.assignee.get_username()),
    ]


def _whose(counter: Counter | None) -> str:
    if counter is None:
        return ""
    named = "; ".join(f"{label(key)}: {value}" for key, value in counter.selectors.items() if key != "tenant")
    return words.and_more(named, counter.others) if counter.others else named


def _trouble(trouble: ResourceTrouble) -> list[tuple[str, object]]:
    waiting = trouble.waiting and link(words.number(trouble.waiting), url("queue", resource=trouble.id))
    return [
        (_("Also affects"), words.some_of(trouble.dependants or [])),
        (_("Overload band"), trouble.band and band(trouble.band)),
        (_("Priorities put off"), ", ".join(map(value_name, trouble.deferred_priorities or ()))),
        (_("Waiting"), waiting),
    ]


def _linked(actor: Actor, target: Link) -> str | None:
    match target.kind:
        case "change":
            return link(f"#{target.id}", url("change", target.id))
        case "admission":
            return to_admission(str(target.id))
        case "webhook" | "channel":
            receiver = access.visible(actor, Receiver, "owner").filter(pk=target.id).first()
            return link(receiver.name, url(target.kind, target.id)) if receiver else None
    return to_object(target.kind, str(target.id))


def _use(item: Item, use: Use | None) -> str | None:
    if use is None:
        return None
    amounts = {"used": use.consumed, "limit": use.limit}
    used, limit = (to_nanos(str(each)) for each in amounts.values())
    worded = {name: display.in_words("amount", each, use.currency or "") for name, each in amounts.items()}
    return together(meter(used, limit, display.TONES[item.severity]), _("%(used)s of %(limit)s") % worded)


def _recovery(item: Item, evidence: Evidence) -> str:
    trouble = evidence if isinstance(evidence, ResourceTrouble) else None
    if item.closes_at and item.linger_ms:
        return _("It has; the item closes if that lasts")
    if trouble and trouble.has_open_circuit and item.recovers_at:
        return _("If the next trial call succeeds, %(when)s") % {"when": words.from_now(item.recovers_at)}
    if trouble and item.recovers_at:
        return _("If the load eases, %(when)s") % {"when": words.from_now(item.recovers_at)}
    if item.recovers_at:
        return capfirst(words.from_now(item.recovers_at))
    if trouble and trouble.drain_ms:
        time = words.rough_duration(int(trouble.drain_ms))
        return _("In about %(time)s, if no more work comes") % {"time": time}
    may_pass = item.kind == "resource" or item.closes_at or evidence.may_pass()
    return _("Not known") if may_pass else _("Not until someone acts")


def figures_of(actor: Actor, item: Item) -> Block | None:
    """A recommendation shows every figure behind it."""
    evidence = evidence_of(item)
    if not isinstance(evidence, Forecast):
        return None
    use = evidence.use()
    facts = [
        (label(key), display.in_words(wording.unit_of(key), value, (use and use.currency) or ""))
        for key, value in msgspec.to_builtins(evidence).items()
        if type(value) in (str, int) and key not in ("id", "currency")
    ]
    if item.kind not in KINDS or not access.visible(actor, KINDS[item.kind].model).filter(pk=item.object_id):
        return Facts(_("Evidence"), facts)
    forecast = url("forecast", KINDS[item.kind], item.object_id, tenant=item.tenant)
    return Facts(_("Evidence"), facts, [Action(_("Forecast"), forecast, "small")])
