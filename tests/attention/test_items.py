"""An item's life, and what people may do with it."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from apps.attention import items, remedies, working
from apps.attention.evidence import Evidence
from apps.attention.findings import Draft
from apps.attention.models import Item
from apps.audit.models import AuditRecord
from apps.configuration import changes
from apps.tenancy import access
from tests.attention.desk import history
from tests.factories import ChannelFactory, ItemFactory, PersonFactory
from tests.support.governance import refused, serving
from tests.support.waiting import all_at_once


def test_simultaneous_reports_make_one_item(desk):
    all_at_once(6, lambda _: (ItemFactory(), connection.close()))
    assert [history(item) for item in Item.objects.all()] == [["open"]]


def test_a_cause_that_comes_and_goes_keeps_one_item_and_notifies_once(desk, listen):
    ChannelFactory(listener=(chat := listen()))
    for _ in range(3):
        item = ItemFactory(linger_ms=60_000)
        items.end(ItemFactory.cause)
        assert desk.sweep() == [item]
    assert desk.pass_minutes(2) == []
    assert ItemFactory() == item
    assert history(item) == ["open", "close", "reopen"]
    desk.deliver()
    assert len(chat.bodies) == 1

    items.end(ItemFactory.cause)
    desk.pass_minutes(11)
    assert ItemFactory() != item


def test_an_item_resolved_by_hand_stays_quiet_unless_it_gets_worse(desk):
    item = ItemFactory()
    working.resolve(desk.world.owner, item.pk, reason="Known")
    assert ItemFactory(evidence=Evidence(is_shared=True)).status == "RESOLVED"
    assert ItemFactory(severity="CRITICAL").status == "OPEN"
    assert history(item) == ["open", "resolve", "worsen"]
    record = AuditRecord.objects.get(kind="attentionitem")
    assert (record.actor_name, record.action, record.reason, record.tenant) == (
        "owner",
        "resolve",
        "Known",
        "acme",
    )


def test_only_what_nobody_answers_escalates_and_only_once(desk, listen):
    ChannelFactory(listener=(manager := listen()), only_escalations=True)
    ignored, answered, snoozed = (ItemFactory(cause=name, severity="CRITICAL") for name in "abc")
    lesser = ItemFactory(cause="d")
    working.assign(desk.world.owner, ignored.pk, "owner")
    working.acknowledge(desk.world.owner, answered.pk)
    working.snooze(desk.world.owner, snoozed.pk, timezone.now() + timedelta(minutes=40))
    for minutes in (14, 2, 16):
        desk.pass_minutes(minutes)
    assert [history(each)[-1] for each in (ignored, answered, snoozed, lesser)] == [
        "escalate",
        "acknowledge",
        "snooze",
        "open",
    ]
    desk.deliver()
    assert [each["title"] for each in manager.bodies] == ["Escalated: Trouble"]
    desk.pass_minutes(9)
    assert Item.objects.get(pk=snoozed.pk).status == "OPEN"


def test_items_are_ordered_by_severity_and_routed_to_their_owner(desk):
    info, critical = (
        ItemFactory(cause="a", severity="INFO"),
        ItemFactory(cause="b", severity="CRITICAL", owner="finance"),
    )
    resolved, warning = ItemFactory(cause="c", severity="CRITICAL"), ItemFactory(cause="d")
    working.resolve(desk.world.owner, resolved.pk)
    assert list(access.visible(desk.world.owner, Item)) == [critical, warning, info, resolved]
    accountant = PersonFactory(username="accountant", grant=("owner", "finance", "owner"))
    PersonFactory(username="colleague", tenant="acme", role="reviewer")
    working.assign(desk.world.owner, info.pk, "colleague")
    routed = [
        list(working.unresolved(each).filter(working.routed_to(each)))
        for each in (accountant, desk.world.owner)
    ]
    assert routed == [[critical], [warning]]


def test_bad_steps_are_refused_and_change_nothing(desk):
    world, item = desk.world, ItemFactory()
    with refused(403):
        working.acknowledge(world.teammate, item.pk)
    with refused(404):
        working.comment(world.outsider, item.pk, "Hello")
    for name in ("outsider", "teammate", "nobody"):
        with refused(400, "assignee"):
            working.assign(world.owner, item.pk, name)
    for days in (-1, 31):
        with refused(400, "until"):
            working.snooze(world.owner, item.pk, timezone.now() + timedelta(days=days))
    with refused(400, "text"):
        working.comment(world.owner, item.pk, "  ")
    with refused("WRONG_REMEDY"):
        remedies.item_for(world.owner, item.pk, "pause")
    with refused("NEEDS_AN_ANSWER"):
        working.resolve(world.owner, ItemFactory(cause="b", alert="RAISE_REQUESTED").pk)
    assert history(item) == ["open"]


@pytest.mark.parametrize(("name", "allowed"), [("owner", False), ("admin", True)])
def test_accepting_a_recommendation_needs_the_right_to_make_it(desk, name, allowed):
    actor, item = getattr(desk.world, name), ItemFactory(draft=Draft("budget", "cap", {"limit": "150.00"}))
    assert remedies.open_to(actor, item) == ["accept"] * allowed
    if allowed:
        changes.submit(actor, remedies.accepting(actor, item))
    else:
        with refused(403):
            remedies.accepting(actor, item)
    assert serving("budget", "cap").limit == ("150.00" if allowed else "100.00")


def test_a_cause_that_swings_between_severities_by_itself_calls_people_once(desk, listen):
    ChannelFactory(listener=(chat := listen()))
    swings = [ItemFactory(severity=each, linger_ms=1000).severity for each in ("CRITICAL", "WARNING") * 3]
    desk.deliver()
    assert (swings, len(chat.bodies)) == ([1, 2] * 3, 1)
