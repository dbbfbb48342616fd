"""What every changelist does, and the actions of some."""

import csv
import html
import inspect
import io
import re
from itertools import chain

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve

from apps.admission.models import Admission
from apps.attention.models import Item
from apps.audit.models import AuditRecord
from apps.console import paging as links
from apps.console.lists import acting, base
from apps.console.lists.base import ListAdmin
from apps.console.site import site
from apps.listing import paging
from apps.tenancy import issuing
from tests.console.rules import rules
from tests.console.scene import Visitor, admit, complete
from tests.factories import OutageFactory
from tests.support.governance import patch


def lists(scene, visitor):
    """The address and the changelist of each list that this person may open."""
    for rule in rules(scene):
        view = inspect.unwrap(resolve(rule.address.partition("?")[0]).func)
        view = getattr(view, "func", view)
        if getattr(view, "__func__", None) is ListAdmin.view.__func__ or rule.route in ("webhook", "channel"):
            reply = visitor.client.get(rule.address)
            if reply.status_code == 200:
                yield rule.address, reply.context_data["cl"]


def shown(visitor, address):
    return [row.pk for row in visitor.open(address).response.context_data["cl"].result_list]


def walk(visitor, address, direction="after"):
    path, pages = address.partition("?")[0], [shown(visitor, address)]
    while further := [link for link in visitor.page.links if f"{direction}=" in link]:
        pages.append(shown(visitor, path + further[0]))
    return pages


def exported(visitor, address):
    href = re.search(r'href="([^"]*export[^"]*)">Export CSV', visitor.open(address).response.text)[1]
    href = html.unescape(href)
    reply = visitor.client.get(address.partition("?")[0] * href.startswith("?") + href)
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


def act(visitor, address, action, ids, **more):
    sent = {"action": action, "index": 0, "_selected_action": ids} | more
    return visitor._show(visitor.client.post(address, sent, follow=True))


def test_every_sort_of_every_list_pages_through_each_row_once_both_ways(scene, monkeypatch):
    admin = Visitor("admin")
    found = list(lists(scene, admin))
    assert len(found) > 15
    for address, listed in found:
        everything = [row.pk for row in listed.result_list]
        monkeypatch.setattr(links, "PAGE_ROWS", max(1, (len(everything) + 1) // 2))
        for column in listed.sortable_by if everything and not listed.paging else ():
            up = walk(admin, f"{address}?o={column.admin_order_field}")
            assert walk(admin, admin.address, "before") == up[::-1], admin.address
            assert sorted(chain(*up)) == sorted(everything), admin.address
            assert shown(admin, f"{address}?o=-{column.admin_order_field}")[0] == up[-1][-1]


def test_a_sort_is_named_in_the_address_and_keeps_the_filters(scene):
    admin = Visitor("admin").open("/admin/admissions/?state=QUEUED")
    assert "?state=QUEUED&o=tenant" in admin.page.links
    for sort, first in (("tenant", "acme"), ("-tenant", "globex")):
        rows = admin.open(f"/admin/admissions/?state=QUEUED&o={sort}").response.context_data["cl"].result_list
        assert (rows[0].tenant, {row.state for row in rows}) == (first, {"QUEUED"})


def test_a_growing_table_is_never_counted_and_is_sorted_only_by_an_index(scene):
    admin = Visitor("admin")
    for address in ("admissions", "audit", "plans", "changes", "attention"):
        address = f"/admin/{address}/?{'status=RESOLVED' * (address == 'attention')}"
        listed = admin.open(address).response.context_data["cl"]
        table = listed.opts.db_table
        for name in ("body", "reason", "2", *listed.model_admin.sortable_by):
            with CaptureQueriesContext(connection) as queries:
                admin.open(f"{address}&o=-{name}")
            asked = [each["sql"] for each in queries if f'FROM "{table}"' in each["sql"]]
            assert all("LIMIT" in sql for sql in asked if "COUNT(" in sql)
            [page] = [sql for sql in asked if sql.endswith("LIMIT 51")]
            page = page.replace("admission_admission", "admission_settled")  # the part that grows
            with connection.cursor() as cursor:
                cursor.execute("BEGIN; SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off")
                cursor.execute(f"EXPLAIN {page}")
                plan = "\n".join(line for (line,) in cursor.fetchall())
                cursor.execute("ROLLBACK")
            assert "Sort  (" not in plan, (address, name)


def test_an_address_names_no_lookup_but_the_filters(scene):
    admin = Visitor("admin")
    assert shown(admin, "/admin/people/?password__startswith=x") == shown(admin, "/admin/people/") != []


def test_djangos_own_writes_are_closed_even_to_a_superuser(scene):
    User.objects.filter(username="admin").update(is_superuser=True, is_staff=True)
    admin, before = Visitor("admin"), AuditRecord.objects.count()
    assert site._registry == {}
    for address, listed in lists(scene, admin):
        if listed.model_admin.actions or "key" in address:
            ids = [row.pk for row in listed.result_list]
            act(admin, address, "delete_selected", ids, post="yes")
            assert shown(admin, address) == ids
    assert AuditRecord.objects.count() == before


def test_an_export_has_the_rows_that_its_viewer_sees_and_no_others(scene):
    owner = Visitor("owner")
    for address, listed in lists(scene, owner):
        if listed.result_list and not listed.paging:
            rows = exported(owner, address)
            assert len(rows) == len(listed.result_list), address
            assert all(None not in row and None not in row.values() for row in rows), address
            assert not re.search("globex|vault:", str(rows)), address


def test_money_is_in_cents_on_the_page_and_exact_in_an_export_where_text_stays_text(world):
    patch(world.admin, "resource", "shared-api", cost={"perRequest": "1.234567"})
    complete(admit("acme", userId="=1+1", executionId="@run"))
    admit("acme", userId="other")
    owner = Visitor("owner")
    [row] = exported(owner, "/admin/admissions/?user_id=%3D1%2B1")
    assert (row["userId"], row["executionId"]) == ("'=1+1", "'@run")
    assert (row["cost"], row["currency"]) == ("1.234567", "USD")
    assert "Completed $1.23 " in owner.text


def test_admissions_are_found_by_resource_user_day_and_short_id(world):
    first, second = admit("acme", "acme-api", userId="ana"), admit("acme", userId="bo")
    day, owner = Admission.objects.first().created_at.date(), Visitor("owner")
    for query, wanted in {
        "resource_id=acme-api": [first],
        "user_id=bo": [second],
        f"q=…{first.admission_id[-8:]}": [first],
        f"q={second.admission_id[-8:]}": [second],
        f"from={day}&to={day}": [second, first],
        "to=2020-01-01": [],
    }.items():
        found = shown(owner, f"/admin/admissions/?{query}")
        assert sorted(map(str, found)) == sorted(each.admission_id for each in wanted), query
    assert "Nothing matches these filters." in owner.text
    assert shown(owner, "/admin/admissions/?from=soon") == []
    assert "From: Enter a valid" in owner.text


@pytest.mark.parametrize("sort", ["-id", "tenant"])
def test_a_filter_with_no_index_reads_a_stretch_at_a_time_and_misses_nothing(world, monkeypatch, sort):
    monkeypatch.setattr(paging, "MOST_SCANNED", 2)
    asked = [admit("acme", "acme-api" if each in (0, 3, 4) else "shared-api") for each in range(7)]
    owner = Visitor("owner")
    pages = walk(owner, f"/admin/admissions/?resource_id=acme-api&o={sort}")
    assert len(pages) == 4
    assert sorted(map(str, chain(*pages))) == sorted(asked[each].admission_id for each in (0, 3, 4))
    assert "More may match" in owner.open("/admin/admissions/?resource_id=nothing").text
    assert "Nothing matches" not in owner.text


def test_audit_finds_a_key_by_its_name(scene):
    key, _token = issuing.create(scene.world.owner, issuing.KeyTerms(name="nightly", tenants=("acme",)))
    issuing.revoke(scene.world.owner, key.id)
    owner = Visitor("owner")
    assert len(shown(owner, "/admin/audit/?q=NIGHTLY")) == 2
    assert f"nightly Key {key.id}" in owner.text
    assert shown(owner, "/admin/audit/?q=globex-bot") == []


def test_a_search_narrows_each_list_that_has_one(scene):
    admin = Visitor("admin")
    for address, text, wanted in (
        ("/admin/attention/", "ACME-API", scene.item),
        ("/admin/requests/", "acme grows", scene.request),
        ("/admin/webhooks/", "acme-h", scene.webhook),
        (f"/admin/webhooks/{scene.webhook.pk}/", scene.delivery.message_id, scene.delivery),
    ):
        assert shown(admin, f"{address}?q={text}") == [wanted.pk]
        assert shown(admin, f"{address}?q=zzz") == []


def test_every_list_has_a_search_and_a_filter(scene):
    admin = Visitor("admin")
    for address, listed in lists(scene, admin):
        assert listed.search_fields, address
        assert listed.model_admin.list_filter, address
        assert shown(admin, f"{address}?q=zzz") == [], address


def test_spaces_around_what_was_typed_are_ignored(scene):
    admit("acme", userId="ana")
    owner = Visitor("owner")
    for address in (
        *("resources/?q=acme-api", "keys/?q=acme-bot", "people/?q=owner", "budgets/wallet/top-ups/?q=paid"),
        *("admissions/?user_id=ana", "admissions/?tenant=acme", "quotas/?unit=TOKENS,+requests"),
    ):
        padded = address.replace("=", "=+") + "+"
        assert shown(owner, f"/admin/{padded}") == shown(owner, f"/admin/{address}") != [], address


def test_an_export_is_refused_for_a_faulty_filter_or_too_long_a_search(world, monkeypatch):
    monkeypatch.setattr(base, "MOST_SCANNED_FOR_AN_EXPORT", 2)
    for user in ("ana", "ana", "bo"):
        admit("acme", userId=user)
    owner = Visitor("owner")
    for address, why in {
        "admissions/?from=soon&export=csv": "From: Enter a valid",
        "resources/_export/csv/?state=nope": "State: Expected one of",
        "admissions/?resource_id=shared-api&export=csv": "would search over 2 records",
    }.items():
        reply = owner.client.get(f"/admin/{address}")
        assert (reply.status_code, why in reply.text) == (400, True), address
    assert len(exported(owner, "/admin/admissions/?resource_id=shared-api&user_id=ana")) == 2
    assert len(exported(owner, "/admin/admissions/")) == 3


def test_bookmarked_filters_keep_their_meaning(scene):
    issuing.revoke(scene.world.owner, scene.key.id)
    owner = Visitor("owner")
    assert shown(owner, "/admin/keys/?ended=1") == [scene.key.id]
    assert scene.key.id not in shown(owner, "/admin/keys/?ended=&role=&q=")
    assert scene.item.pk in shown(owner, "/admin/attention/?severity=1")
    assert scene.item.pk not in shown(owner, "/admin/attention/?severity=2")
    assert shown(owner, "/admin/audit/?last=2020-01-01") == []
    assert shown(owner, "/admin/audit/?first=2020-01-01") != []
    assert shown(owner, "/admin/plans/?is_at_risk=True") == []
    assert not owner.response.context_data["cl"].form.errors


def test_attention_items_are_worked_several_at_a_time(world):
    ids = [OutageFactory(tenant="acme", object_id=name).pk for name in "abc"]
    others, owner = OutageFactory(tenant="globex", object_id="d"), Visitor("owner")

    def items(column):
        return list(Item.objects.order_by("id").values_list(column, flat=True))

    assert "Done: 2 of 2." in act(owner, "/admin/attention/", "acknowledge", [*ids[:2], others.pk]).text
    assert items("status") == ["ACKNOWLEDGED", "ACKNOWLEDGED", "OPEN", "OPEN"]
    assert "Nobody of that name" in act(owner, "/admin/attention/", "assign", ids).press(assignee="x").text
    act(owner, "/admin/attention/", "assign", ids).press()
    assert items("assignee__username") == ["owner", "owner", "owner", None]
    assert (
        "next 30 days"
        in act(owner, "/admin/attention/", "snooze", ids[:1]).press(until="2020-01-01T00:00").text
    )
    act(owner, "/admin/attention/", "snooze", ids[:1]).press()
    act(owner, "/admin/attention/", "resolve", ids[1:]).press(reason="fixed")
    assert items("status") == ["SNOOZED", "RESOLVED", "RESOLVED", "OPEN"]
    assert AuditRecord.objects.filter(action="resolve", actor_name="owner", reason="fixed").count() == 2


def test_a_viewer_has_no_ticks_and_changes_nothing(world):
    item, teammate = OutageFactory(tenant="acme", object_id="a"), Visitor("teammate")
    assert "action-select" not in teammate.open("/admin/attention/").response.text
    assert "Nothing was done" in act(teammate, "/admin/attention/", "acknowledge", [item.pk]).text
    assert Item.objects.get().status == "OPEN"
    for junk in ("x", "\0"):
        sent = {"action": "acknowledge", "_selected_action": junk}
        assert teammate.client.post("/admin/attention/", sent).status_code == 400


def test_all_that_match_means_those_that_were_shown_for_confirmation(world, monkeypatch):
    ids, owner = [OutageFactory(tenant="acme", object_id=name).pk for name in "ab"], Visitor("owner")
    act(owner, "/admin/attention/?tenant=acme", "resolve", ids[:1], select_across="on")
    late = OutageFactory(tenant="acme", object_id="late")
    assert "Done: 2 of 2." in owner.press().text
    assert list(Item.objects.exclude(status="RESOLVED")) == [late]
    OutageFactory(tenant="acme", object_id="later")
    monkeypatch.setattr(acting, "MOST_AT_ONCE", 1)
    sent = {"action": "acknowledge", "_selected_action": late.pk, "select_across": "on"}
    assert "More than 1 rows match" in owner.client.post("/admin/attention/", sent).text
    assert not Item.objects.filter(status="ACKNOWLEDGED").exists()


def test_ticked_objects_go_to_one_edit(world):
    owner = act(Visitor("owner"), "/admin/resources/", "edit", ["acme-api", "shared-api"])
    assert owner.address == "/admin/resources/_edit/?id=acme-api"
    act(owner, "/admin/resources/?q=vault", "edit", ["acme-vault"], select_across="on")
    assert "Selected: acme-vault " in owner.text
