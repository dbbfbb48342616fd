"""What people do with an item. Each step is written on the item and in the audit trail."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from apps.admission.plans import live as plans
from apps.attention import history, items
from apps.attention.causes import unknown_outcomes
from apps.attention.models import Item, Note
from apps.audit import clock, trail
from apps.kernel.model.problems import Problem, conflict, invalid
from apps.tenancy import access, identities
from apps.tenancy.actor import Actor

LONGEST_SNOOZE = timedelta(days=30)
MOST_NOTES = 1000
MOST_AT_ONCE = 100
ANSWERED_ELSEWHERE = ("APPROVAL_PENDING", "RAISE_REQUESTED")
"""Somebody waits for a yes or a no, so these cannot simply be put away."""

_UNRESOLVED_BEFORE_PLACE = 4 * 10**15


def unresolved(actor: Actor) -> QuerySet[Item]:
    return access.visible(actor, Item).filter(place__lt=_UNRESOLVED_BEFORE_PLACE)


def routed_to(actor: Actor) -> Q:
    """Assigned to this person; or to nobody, and their team's, or their tenant's if no team owns it."""
    kind, _colon, user_id = actor.id.partition(":")
    own = Q(owner__in=actor.granted("owner", "viewer"))
    tenants = actor.tenants("reviewer")
    own |= Q(owner="") if tenants is None else Q(owner="", tenant__in=tenants)
    return Q(assignee=None) & own | (Q(assignee=user_id) if kind == "user" else Q(pk=None))


def acknowledge(actor: Actor, item_id: object, *, reason: str = "") -> Item:
    """Somebody is on it: it will not escalate unless it gets worse."""
    with _step(actor, item_id, "acknowledge", reason) as (item, _detail):
        _mark_answered(item)
    return item


def assign(actor: Actor, item_id: object, assignee: str | None, *, reason: str = "") -> Item:
    """To someone who may work it, or to nobody. It can still escalate until they acknowledge it."""
    with _step(actor, item_id, "assign", reason) as (item, detail):
        user = User.objects.filter(username=assignee).first() if assignee else None
        if assignee and not (user and access.may(identities.of_user(user), item, "reviewer")):
            raise invalid("assignee", _("Nobody of that name may work this item."))
        item.assignee, detail["assignee"] = user, assignee or None
    return item


def snooze(actor: Actor, item_id: object, until: datetime, *, reason: str = "") -> Item:
    with _step(actor, item_id, "snooze", reason) as (item, detail):
        if not timedelta(0) < until - clock.now() <= LONGEST_SNOOZE:
            raise invalid("until", _("Expected a time in the next %d days.") % LONGEST_SNOOZE.days)
        item.status, item.snoozed_until, item.unanswered_since = Item.Status.SNOOZED, until, None
        detail["until"] = until.isoformat()
    return item


def resolve(actor: Actor, item_id: object, *, reason: str = "") -> Item:
    """If its cause goes on, it stays resolved unless that gets worse."""
    with _step(actor, item_id, "resolve", reason) as (item, _detail):
        if item.alert in ANSWERED_ELSEWHERE:
            raise conflict("NEEDS_AN_ANSWER", _("Approve or decline it instead: somebody is waiting."))
        if item.alert == unknown_outcomes.ALERT and (held := plans.waiting_for_reconciliation(item.tenant)):
            detail = _("The plan %s waits for one of these. Reconcile its steps, or cancel it, first.")
            raise conflict("NEEDS_AN_ANSWER", detail % held[0])
        items.mark_resolved(item, clock.now(), actor.name)
    return item


class Worked(NamedTuple):
    done: list[Item]
    refused: dict[Any, Problem]


def each(actor: Actor, item_ids: Collection[object], step: Callable[[Actor, object], Item]) -> Worked:
    """Takes one of the steps above on many items. Each stands alone, so one that is refused stops no other.

    If none was done and the input was at fault, as with a time in the past, that problem is raised.
    """
    if len(item_ids) > MOST_AT_ONCE:
        raise invalid("ids", _("Choose at most %d items at a time.") % MOST_AT_ONCE)
    worked = Worked([], {})
    for item_id in dict.fromkeys(item_ids):
        try:
            worked.done.append(step(actor, item_id))
        except Problem as problem:
            worked.refused[item_id] = problem
    if not worked.done and (fault := next((p for p in worked.refused.values() if p.status == 400), None)):
        raise fault
    return worked


def comment(actor: Actor, item_id: object, text: str) -> Item:
    with _step(actor, item_id, "comment", text) as (item, _detail):
        if not text.strip():
            raise invalid("text", _("Write something."))
        if item.notes.count() >= MOST_NOTES:
            raise conflict("TOO_MANY_NOTES", _("This item's history is full."))
    return item


@transaction.atomic
def note_remedy(actor: Actor, item: Item, remedy: str, reason: str, **detail: Any) -> None:
    """Once it has been applied, and audited by whatever applied it. Applying one is an answer."""
    item = Item.objects.select_for_update().get(pk=item.pk)
    if item.status == Item.Status.OPEN:
        _mark_answered(item)
        item.save()
    history.write([Note(item=item, actor_name=actor.name, action=remedy, text=reason, detail=detail)])


def check_unresolved(item: Item) -> None:
    if item.is_resolved:
        raise conflict("ALREADY_RESOLVED", _("This item is resolved."))


def _mark_answered(item: Item) -> None:
    item.status, item.unanswered_since, item.snoozed_until = Item.Status.ACKNOWLEDGED, None, None


@contextmanager
def _step(actor: Actor, item_id: object, action: str, text: str) -> Iterator[tuple[Item, dict[str, Any]]]:
    with transaction.atomic():
        item = access.get(actor, Item, item_id, "reviewer")
        item = Item.objects.select_for_update().get(pk=item.pk)
        text = trail.checked_reason(text)
        if action != "comment":
            check_unresolved(item)
        before = {"status": str(item.status)}
        detail: dict[str, Any] = {}
        yield item, detail
        item.save()
        history.write([Note(item=item, actor_name=actor.name, action=action, text=text, detail=detail)])
        whose = {"tenant": item.tenant, "owner": item.owner}
        after = {"status": str(item.status), **detail}
        trail.record(
            actor, action, "attentionitem", str(item.pk), reason=text, before=before, after=after, **whose
        )
