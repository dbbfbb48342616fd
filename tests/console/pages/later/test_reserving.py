from datetime import UTC, datetime, timedelta

import pytest

from apps.admission import reservations
from tests.console.scene import Visitor, admit
from tests.factories import ResourceFactory


@pytest.fixture
def owner(world):
    capacity = {"maxConcurrency": 4, "rates": [{"unit": "REQUESTS", "per": "DAY", "limit": 1000}]}
    ResourceFactory(by=world.admin, id="db", type="DATABASE", capacity=capacity)
    return Visitor("owner").open("/admin/resources/db/reserve/")


def in_hours(hours):
    return f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%M}"


def test_a_reservation_is_made_shown_on_the_timeline_and_cancelled(world, owner):
    span = {"startsAt": in_hours(20), "endsAt": in_hours(22)}
    owner.press(**span, maxConcurrency="2", requestsPerDay="100", reason="<b>Launch</b>")
    for shown in ("Reservations and forecast", "<b>Launch</b>", "Scheduled"):
        assert shown in owner.text
    [made] = reservations.seen(world.admin)
    assert (made.tenant_id, made.capacity.max_concurrency, made.capacity.rates[0].limit) == ("acme", 2, 100)
    assert "Launch" not in Visitor("outsider").open("/admin/resources/db/").text
    owner.open(next(link for link in owner.page.links if "/reservations/" in link)).press()
    assert "Reservations and forecast" not in owner.text
    assert "Cancelled" in owner.open("/admin/later/").text


def test_a_dependencys_page_shows_what_is_reserved_through_others(world, owner):
    ResourceFactory(by=world.admin, id="front", type="API", capacity={"maxConcurrency": 10}, dependsOn=["db"])
    span = {"startsAt": in_hours(20), "endsAt": in_hours(22)}
    owner.open("/admin/resources/front/reserve/")
    assert "may reserve only 2 more" in owner.press(**span, maxConcurrency="3").text
    owner.press(**span, maxConcurrency="2", reason="Launch")
    assert "Launch" in owner.open("/admin/resources/db/").text.partition("through what depends on it")[2]
    assert "Launch" not in Visitor("outsider").open("/admin/resources/db/").text


def test_a_refusal_says_what_could_be_reserved(world, owner):
    span = {"startsAt": in_hours(20), "endsAt": in_hours(22)}
    for given, said in (
        ({}, "at least one limit"),
        ({"maxConcurrency": "3"}, "may reserve only 2 more"),
        ({"maxConcurrency": "5"}, "is free for the whole of that time"),
        ({"maxConcurrency": "1", "endsAt": in_hours(19)}, "must end in the future"),
        ({"maxConcurrency": "1", "tenant": "globex"}, "of which you are an owner"),
    ):
        assert said in owner.press(**span | given).text
    assert reservations.seen(world.admin) == []


def test_a_scheduled_request_is_listed_for_its_own_tenant_and_has_a_page(world):
    answer = admit("acme", "acme-api", notBefore=f"{in_hours(3)}:00Z")
    owner = Visitor("owner").open("/admin/later/")
    assert "It asked for this time" in owner.text
    assert "No request waits for its time" in Visitor("outsider").open("/admin/later/").text
    assert "Waiting" in owner.open(f"/admin/admissions/{answer.admission_id}/").text
