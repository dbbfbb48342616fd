import csv
import re
from datetime import timedelta

from django.utils import timezone

from apps.admission import live
from apps.admission.models import Record
from apps.kernel.model.bookings import Booking
from tests.console.scene import Visitor, admit, complete
from tests.support.governance import patch


def test_a_credit_is_booked_once_and_an_owner_drills_down_to_an_admission(world):
    patch(world.admin, "resource", "acme-api", cost={"perRequest": "1.25"})
    admission = complete(admit("acme", "acme-api", userId="ana", executionId="run-1"))
    owner = Visitor("owner").open("/admin/usage/_book/")
    form = owner.page.fields | {"kind": "CREDIT", "cost": "0.25", "reason": "Refund"}
    assert "which you cannot edit" in owner.client.post(owner.address, form).text
    admin = Visitor("admin").open(owner.address)
    for _ in range(2):
        admin.client.post(admin.address, form | {"tenant": "acme"})
    assert "Spent in USD $1.00" in owner.open("/admin/usage/statements/acme/").text
    credit = Record.objects.get(action="book").admission_id
    assert "Booked Credit" in owner.open(f"/admin/admissions/{credit}/").text

    owner.open("/admin/usage/")
    for part in ("resource=acme-api", "user=ana", "execution=run-1", admission.admission_id):
        assert "$1.25" in owner.text
        [link, *_others] = [each for each in owner.page.links if part in each]
        owner.open(link)
    assert owner.address == f"/admin/admissions/{admission.admission_id}/"


def test_an_owner_groups_by_a_label_and_drills_into_one_of_its_values(world):
    patch(world.admin, "resource", "acme-api", cost={"perRequest": "1.25"})
    apollo = complete(admit("acme", "acme-api", labels={"project": "apollo"})).admission_id
    other = complete(admit("acme", "acme-api")).admission_id
    owner = Visitor("owner").open("/admin/usage/?label=project")
    assert "Label project" in owner.text
    [link, *_others] = [each for each in owner.page.links if "label.project=apollo" in each]
    assert "Spent in USD $1.25" in owner.open(link).text
    listed = owner.open("/admin/admissions/?labels=project%3Dapollo").page.links
    assert [any(each in link for link in listed) for each in (apollo, other)] == [True, False]
    assert "project=apollo" in owner.open(f"/admin/admissions/{apollo}/").text
    assert "Expected pairs" in owner.open("/admin/usage/?labels=project").text

    statement = owner.open("/admin/usage/statements/acme/?period=YEAR&startsOnDay=15&label=project").text
    assert "apollo Admitted work acme-api" in statement
    [earlier] = [each for each in owner.page.links if "month=" in each and "csv" not in each]
    assert "Nothing was charged in this period" in owner.open(earlier).text


def book(world, cost, at, **fields):
    live.book(live.caller_for(world.admin), "acme", Booking(cost=cost, at=at, **{"reason": "Bill"} | fields))


def sheet(visitor, part):
    [address] = [each for each in visitor.page.links if part in each]
    reply = visitor.client.get(address)
    return reply["Content-Disposition"], list(csv.DictReader(reply.content.decode("utf-8-sig").splitlines()))


def test_usage_opens_on_this_month_and_goes_by_month_and_day_in_cents_with_totals(world):
    now = timezone.now()
    earlier = now.replace(day=1) - timedelta(days=2)
    for cost, at in (("647.762794", earlier), ("3.36", now)):
        book(world, cost, at)
    owner = Visitor("owner").open("/admin/usage/")
    assert "Spent in USD $3.36" in owner.text
    owner.open(f"/admin/usage/?by=month&first={earlier.date()}")
    assert re.search(rf"{earlier:%B %Y} \d 0 \$647.76 .* Total \d 0 \$651.12 ", owner.text)
    assert 'value="647.762794" title="$647.762794"' in owner.response.text
    assert '<th scope="col" class="figure">Cost' in owner.response.text
    rows = sheet(owner, "_export")[1]
    assert [(each["month"][:7], each["cost"]) for each in rows] == [
        (f"{earlier:%Y-%m}", "647.762794"),
        (f"{now:%Y-%m}", "3.36"),
    ]
    owner.open(next(each for each in owner.page.links if "by=day" in each))
    assert [each["day"][:10] for each in sheet(owner, "_export")[1]] == [str(earlier.date())]


def test_a_statement_follows_the_period_lists_each_booking_and_names_itself_in_its_file(world):
    patch(world.admin, "resource", "acme-api", cost={"perRequest": "1.25"})
    last = timezone.now().replace(day=1) - timedelta(days=1)
    book(world, "100", last, reason="Invoice 17", resource_id="acme-api", amounts={"images": 2})
    book(world, "20.004", last, reason="Invoice 18")
    book(world, "5", last, reason="Goodwill", kind="CREDIT")
    complete(admit("acme", "acme-api"))
    first = last.date().replace(day=1)
    owner = Visitor("owner").open(f"/admin/usage/?first={first}&last={last.date()}")
    for part in ("statements/?", "statements/acme/"):
        owner.open(next(each for each in owner.page.links if part in each))
        assert re.search(rf"{last:%B %Y} .* Total .* \$115.00", owner.text)
    for line in ("Invoice 17 acme-api $100.00", "Invoice 18 — $20.00", "Credit Goodwill — −$5.00"):
        assert line in owner.text
    name, rows = sheet(owner, "csv")
    assert f"statement-acme-{first}-{last.date()}.csv" in name
    assert {(each["tenant"], each["from"], each["through"]) for each in rows} == {
        ("acme", str(first), str(last.date()))
    }
    assert {each["reason"]: each["cost"] for each in rows} == {
        "Invoice 17": "100.00",
        "Invoice 18": "20.004",
        "Goodwill": "-5.00",
    }
    rows = sheet(owner.open("/admin/usage/statements/acme/"), "csv")[1]
    assert {each["resource"]: each["cost"] for each in rows} == {"acme-api": "1.25", "shared-api": "0.00"}
