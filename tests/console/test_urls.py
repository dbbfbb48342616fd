"""Every route, as every kind of person."""

import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver

from apps.admission.models import Record
from apps.audit.models import AuditRecord
from apps.configuration import raises
from apps.console import urls
from apps.insights.rollups import keeper
from tests.console.browsing import Page
from tests.console.rules import ANYONE, PEOPLE, PUBLIC, VIEWERS, of_sections, rules
from tests.console.scene import Scene, Visitor, admit
from tests.factories import (
    BudgetFactory,
    CapabilityFactory,
    KeyFactory,
    PersonFactory,
    QuotaFactory,
    RaiseRequestFactory,
    ResourceFactory,
    TenantFactory,
)
from tests.support.governance import patch

TYPED_BACK = r'(value|href)="[^"]*"|<a class="button small chip"[^<]*'
MARKUP = '"><blink onload=x>'


@pytest.fixture(autouse=True)
def people(world):
    PersonFactory(username="newcomer")
    User.objects.update(password="usable")


def route_names(patterns):
    for each in patterns:
        yield from route_names(each.url_patterns) if isinstance(each, URLResolver) else [each.name]


def test_every_route_has_a_rule(scene):
    names = list(route_names(urls.urlpatterns))
    assert len(names) == len(set(names))
    assert set(names) == {rule.route for rule in rules(scene)} | PUBLIC


def test_a_visitor_is_sent_to_sign_in_from_everywhere(scene, client):
    for rule in rules(scene):
        for reply in (client.get(rule.address), client.post(rule.address)):
            assert reply.status_code == 302, rule
            assert reply.url.startswith("/admin/login/?next="), rule


@pytest.mark.parametrize("name", PEOPLE)
def test_each_person_gets_what_the_rule_says_and_nothing_of_another_tenants(scene, name):
    hidden = {"newcomer": "acme|globex", "outsider": "acme|vault:", "admin": "(?!)"}.get(
        name, "globex|vault:"
    )
    client = Visitor(name).client
    written = AuditRecord.objects.count(), Record.objects.count()
    for rule in rules(scene):
        expected = rule.statuses[PEOPLE.index(name)]
        reply = client.get(rule.address)
        assert reply.status_code == expected, rule
        assert not re.search(hidden, reply.text), rule
        assert not re.search(r"""(src|href|action)=["']?(\w+:)?//""", reply.text), rule
        assert reply["Content-Security-Policy"].startswith("default-src 'self';")
        if expected != 200:
            assert client.post(rule.address, {"step": "save", "previewed": 10**6}).status_code == expected, (
                rule
            )
    assert (AuditRecord.objects.count(), Record.objects.count()) == written


def test_another_tenants_object_answers_like_an_unknown_one(scene):
    client = Visitor("outsider").client
    unknown = client.get("/admin/resources/no-such-thing/")
    assert Page(client.get("/admin/no/such/page/").text).text == Page(unknown.text).text
    for rule in rules(scene):
        if rule.statuses[PEOPLE.index("outsider")] == 404:
            reply = client.get(rule.address)
            assert (reply.status_code, Page(reply.text).text) == (404, Page(unknown.text).text), rule


def test_no_filter_or_search_reaches_another_tenant(scene):
    client = Visitor("owner").client
    others = scene.others_waiter.admission_id
    searches = [
        ("tenant", "globex"),
        ("resource", "globex-api"),
        ("object_id", "globex-api"),
        ("q", "globex"),
    ]
    for rule in rules(scene):
        if rule.statuses not in (ANYONE, VIEWERS) and rule.route not in ("people", "keys"):
            continue
        inputs = Page(client.get(rule.address).text).fields or {"q"}
        for name, wanted in searches + [("q", "globex-run"), ("q", others)] * (rule.route == "admissions"):
            if name in inputs:
                found = client.get(rule.address, rule.query | {name: wanted}).text
                found = re.sub(TYPED_BACK, "", found)
                assert "globex" not in found, (rule, name, wanted)


def test_junk_in_any_input_is_never_a_server_error(scene):
    client = Visitor("admin").client
    for rule in {rule.route: rule for rule in rules(scene)}.values():
        names = [*Page(client.get(rule.address).text).fields, "after", "value", "field"]
        for junk in ("\x00", "9" * 30, "é%'\\"):
            fields = dict.fromkeys(names, junk)
            assert client.get(rule.address, fields).status_code < 500, rule
            if "csrfmiddlewaretoken" in fields and junk == "\x00":
                assert client.post(rule.address, fields | {"step": "save"}).status_code < 500, rule


@pytest.mark.parametrize("name", ["teammate", "owner"])
def test_every_link_leads_to_a_page_that_its_viewer_may_open(scene, name):
    client = Visitor(name).client
    opened = {rule.address for rule in rules(scene) if rule.statuses[PEOPLE.index(name)] == 200}
    links = {
        link for each in opened for link in Page(client.get(each).text).links if link.startswith("/admin/")
    }
    one_of_each = {re.sub("[0-9a-f-]{36}|[0-9]+", "", link): link for link in sorted(links - opened)}
    assert {link for link in one_of_each.values() if client.get(link).status_code != 200} == set()


def test_markup_in_names_stays_text(world):
    User.objects.update(email=MARKUP)
    for kind, id_ in (("resource", "acme-api"), ("tenant", "acme"), ("budget", "cap")):
        patch(world.admin, kind, id_, name=MARKUP)
    scene = Scene(world)
    patch(world.admin, "quota", "acme-users", overrides={MARKUP: 1})
    admit("acme", "acme-api", userId=MARKUP, executionId=MARKUP, idempotencyKey=MARKUP)
    scene.waiter = admit("acme", concurrency=2, executionId=MARKUP, agentId=MARKUP)
    scene.key = KeyFactory(by=world.owner, name=MARKUP, tenants=("acme",), reason=MARKUP)
    wanted = raises.Raise(kind="quota", id="acme-users", value=MARKUP, limit="9")
    scene.request = raises.request(world.owner, "acme", wanted, reason=MARKUP)
    client = Visitor("admin").client
    showing = set()
    for rule in rules(scene):
        reply = client.get(rule.address)
        if "html" in reply["Content-Type"]:
            assert "<blink" not in reply.text, rule
            assert (
                "<blink" not in client.get(rule.address, rule.query | {"q": MARKUP, "user": MARKUP}).text
            ), rule
            showing |= {rule.route} if MARKUP in Page(reply.text).text else set()
    assert showing >= {
        "index",
        "objects",
        "object",
        "request",
        "audit",
        "people",
        "key",
        "admission",
        "queue",
    }


def test_query_counts_do_not_grow_with_rows(scene):
    def grow(first, last):
        owner = scene.world.owner
        for number in range(first, last):
            name = f"more-{number}"
            TenantFactory(by=scene.world.admin, id=name)
            ResourceFactory(by=owner, id=name, type="API", tenantScope="TENANT", tenant="acme")
            CapabilityFactory(by=owner, id=name, resources=[{"resourceId": name}])
            QuotaFactory(by=owner, id=name, tenant="acme", resource="*", limit=1000, period="DAY")
            BudgetFactory(by=owner, id=name, tenant="acme", limit="1")
            patch(owner, "resource", "acme-api", name=name)
            patch(owner, "resource", "acme-vault", name=name)
            PersonFactory(
                username=name, tenant="acme", role="viewer", grant=("resource", "acme-api", "viewer")
            )
            PersonFactory(username="teammate", grant=("resource", name, "viewer"))
            KeyFactory(by=owner, tenants=("acme",))
            RaiseRequestFactory(by=owner, id=name, limit="2")
            admit("acme", name, userId=name)
            admit("acme", concurrency=2, userId=name)
            admit(name, concurrency=9)
            for add_rows in of_sections("grow"):
                add_rows(scene, name)

    def counts():
        keeper.require_complete()  # as Celery would have
        for name in ("owner", "admin"):
            client = Visitor(name).client
            for rule in rules(scene):
                if rule.route in ("object_move", "raise_end", "change_roll_back", "change"):
                    client.get(rule.address)  # the first preview after an edit reloads the configuration
                with CaptureQueriesContext(connection) as queries:
                    client.get(rule.address)
                yield name, rule.address, sum("insights_progress" not in each["sql"] for each in queries)

    grow(0, 1)
    few = list(counts())
    grow(1, 3)
    assert [(each, was) for each, was in zip(counts(), few, strict=True) if each != was] == []
