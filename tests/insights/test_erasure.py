import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest
from django.db import DatabaseError, connection, transaction
from django.db.models.functions import Now

from apps.admission import live, reservations, top_ups
from apps.admission.ledger import retention, sums, wallets
from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Record
from apps.admission.plans import jobs
from apps.admission.plans import live as plans
from apps.admission.turn import process
from apps.attention.delivery import receivers
from apps.attention.sweep import Sweeper
from apps.audit import trail
from apps.audit.models import AuditRecord
from apps.gateway.models import StoredObject
from apps.insights.erasure import documents
from apps.insights.erasure.erasing import ErasureRequest, erase
from apps.insights.reports import usage
from apps.insights.reports.spans import Span
from apps.insights.rollups import keeper, users
from apps.kernel.model.bookings import Booking
from apps.kernel.model.capacity_reservations import ReservationRequest
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plan_requests import Claim, PlanRequest
from apps.kernel.model.requests import Report
from apps.kernel.model.schema import Capacity
from apps.kernel.model.top_ups import TopUpRequest
from apps.kernel.model.values import DAY_MS, NEVER
from apps.tenancy.actor import operator
from apps.tenancy.models import ApiKey
from tests.admission.site import Site
from tests.attention.listener import Listener
from tests.factories import KeyHolderFactory, PersonFactory
from tests.kernel.desk import ANYONE
from tests.support.governance import command, load, move, patch, refused

ANA = "zelda@example.com"
LIMITS = """
budgets:
  - {id: wallet, tenant: "*", user: "*", period: PREPAID, enforcement: OBSERVE}
  - {id: small, user: "*", agent: "*", limit: 1, enforcement: OBSERVE}
"""


@pytest.fixture
def site(live_db):
    with Site.running() as site:
        yield site


@pytest.fixture
def listener():
    with closing(Listener()) as started:
        yield started


def tables_with(text):
    with connection.cursor() as cursor:
        found = []
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT t::text FROM {table} t WHERE strpos(t::text, %s) > 0 LIMIT 1", [text])
            found += [(table, row) for (row,) in cursor.fetchall()]
    return found


def erased(user=ANA, tenant="acme", actor=None, **more):
    return erase(actor or operator(), ErasureRequest(tenant=tenant, user=user, **more))


def counted(kind, id_):
    counters = live.balances(kind, [id_], None)[id_]
    return {(each.whose.tenant, each.whose.user): (each.consumed, each.available) for each in counters}


def spend_by_user():
    assert keeper.catch_up(30)
    now = sums.database_now()
    report = usage.prepare(operator(), Span(now - 900 * DAY_MS, now + DAY_MS), "UTC", ("tenant", "user"))
    return {tuple(each.values): each.money for each in report.lines()}


def figures():
    return [
        counted("quota", "each-user"),
        counted("budget", "wallet"),
        counted("budget", "small"),
        spend_by_user(),
    ]


@pytest.mark.parametrize("user", [ANA, 'zelda/"ação"\\ %s'])
def test_no_table_keeps_the_id_and_every_sum_stays(site, listener, user):
    load(LIMITS)
    receivers.create(operator(), receivers.WebhookTerms(name="all", url=listener.url))
    sweeper = Sweeper()
    funds = TopUpRequest(amount="5", tenant="acme", user=user, idempotency_key="once")
    top_ups.add(operator(), "wallet", funds)
    site.run("api", user_id="bob")
    site.run("api", user_id=user, quantity=5)
    site.run("api", default_user_id=user, outcome="FAILURE")
    site.ask("scarce", user_id=user, concurrency=3)
    plan = {"userId": user, "steps": [{"id": "only", "requirements": [{"resourceId": "api"}]}]}
    plan_id = process.run(jobs.submit(ANYONE, "acme", msgspec.convert(plan, PlanRequest), None, None)).plan_id
    site.complete(*plans.claim(ANYONE, Claim(plan_id=plan_id)))
    patch(operator(), "quota", "each-user", overrides={f"acme/{user.replace('/', '%2F')}": 7})
    patch(operator(), "quota", "each-user", overrides=None)
    load(f"quotas: [{{id: hers, user: {json.dumps(user)}, limit: 9, period: TOTAL}}]")
    site.run("api", user_id=user)
    move(operator(), "quota", "hers", "RETIRED")
    KeyHolderFactory(tenants=["acme"], user=user)
    ApiKey.objects.update(revoked_at=Now())
    StoredObject.objects.create(
        upstream="u", object_id="f", tenant="acme", kind="files", binding={"user": user}
    )
    sweeper.sweep(), sweeper.sweep()
    before = figures()
    assert verify().differences == []
    assert {table.partition("_")[2] for table, _ in tables_with("zelda")} >= {
        *(
            "admission",
            "record",
            "plan",
            "cell",
            "topup",
            "checkedsum",
            "callerspend",
        ),
        *("auditrecord", "event", "item", "delivery", "quota", "changeitem", "apikey", "storedobject"),
    }

    result = erased(user, reason="Asked by post")

    assert (result.admissions, tables_with("zelda")) == (5, [])
    renamed = {("acme", user): ("acme", result.alias)}
    assert figures() == [{renamed.get(key, key): value for key, value in each.items()} for each in before]
    site.run("api", user_id=result.alias)
    assert verify().differences == verify(full=True).differences == []
    assert AuditRecord.objects.get(action="erase").object_id == result.alias


def test_others_with_the_same_words_are_left_alone(site):
    site.run("api", user_id="acme")
    site.run("api", user_id="acme", tenant="globex")
    site.run("api", user_id="acme2", agent_id="acme")
    assert "Erased from 1 admission(s)" in command("erase_user", "acme", "--tenant", "acme")
    names = {(tenant, user[:7]) for tenant, user in counted("quota", "each-user")}
    assert names == {("acme", "erased-"), ("globex", "acme"), ("acme", "acme2")}
    assert (site.spent(), verify().differences) == ({"acme": "0.50", "globex": "0.25"}, [])


BY_LABEL = 'budgets: [{id: by-label, tenant: "*", labels: {owner: "*"}, limit: 9, period: TOTAL}]'


@pytest.mark.parametrize("months", [0, 2], ids=["detailed", "compact"])
def test_it_goes_from_labels_references_and_reasons_whoever_gave_them(site, months):
    load(BY_LABEL)
    load('budgets: [{id: wallet, tenant: "*", user: "*", period: PREPAID, enforcement: OBSERVE}]')
    asked = site.ask(
        "api", user_id="bob", labels={"owner": ANA}, references={"to": [f"mailto:{ANA}"], ANA: 1}
    )
    site.complete(asked, reason=f"Sent to {ANA}.")
    site.run("api", labels={"owner": "bob"})
    live.book(ANYONE, "acme", Booking(reason=f"For {ANA}", cost="1", currency="USD", labels={"owner": ANA}))
    top_ups.add(operator(), "wallet", TopUpRequest(amount="5", tenant="acme", user="eve", reason=f"Of {ANA}"))
    patch(operator(), "quota", "each-user", limit=8)
    trail.record(operator(), "update", "quota", "each-user", reason=f"Asked by {ANA}", tenant="acme")
    site.age_records(months)
    assert keeper.catch_up(30)
    retention.prune()

    alias = erased().alias

    assert tables_with("zelda") == []
    site.run("api", labels={"owner": alias})
    counters = live.balances("budget", ["by-label"], None)["by-label"]
    assert {each.whose.labels[0][1]: each.consumed for each in counters}[alias] == 1_500_000_000
    assert verify(full=True).differences == []


def test_a_short_id_goes_only_from_the_users_own_work(site):
    load(BY_LABEL)
    theirs = site.ask(
        "api", user_id="42", labels={"owner": "42", "room": "42"}, references={"for": "user 42"}
    )
    others = site.ask("api", user_id="7", labels={"room": "42"}, references={"page": "42"})
    site.complete(theirs, reason="42 left"), site.complete(others, reason="42 pages")
    booking, _ = live.book(ANYONE, "acme", Booking(reason="Of 42", cost="42", currency="USD", user_id="42"))

    alias = erased("42").alias

    def stored(id_):
        admission = Admission.objects.get(id=id_).decoded()
        return admission.request.labels, admission.request.references, admission.report.reason

    mine = ({"owner": alias, "room": "42"}, {"for": f"user {alias}"}, f"{alias} left")
    assert stored(theirs.admission_id) == mine
    assert stored(others.admission_id) == ({"room": "42"}, {"page": "42"}, "42 pages")
    booked = Booking.of(Admission.objects.get(id=booking.id).decoded())
    assert (booked.cost, booked.reason, verify(full=True).differences) == ("42", f"Of {alias}", [])


@pytest.mark.parametrize("user", [ANA, "zelda" + "é" * 190], ids=["short", "abridged"])
@pytest.mark.parametrize("length", [200, 185])
def test_a_counter_whose_scope_is_too_long_for_a_key_keeps_its_sum(site, user, length):
    labels = dict.fromkeys("abc", "😀" * length)
    each = {"user": "*", "labels": dict.fromkeys(labels, "*"), "limit": 9, "period": "TOTAL"}
    load(json.dumps({"budgets": [{"id": "long", **each}]}))
    site.run("api", user_id=user, labels=labels)
    assert verify().differences == []
    alias = erased(user).alias
    site.run("api", user_id=alias, labels=labels)
    assert (tables_with("zelda"), list(site.spent("long").values())) == ([], ["0.50"])
    assert verify().differences == []


def test_it_is_refused_while_the_id_is_in_use(site):
    running = site.ask("api", user_id=ANA)
    with refused("USER_IN_USE", saying="under way"):
        erased()
    site.complete(running)
    patch(operator(), "quota", "each-user", overrides={f"acme/{ANA}": 7})
    KeyHolderFactory(tenants=["acme"], user=ANA)
    for named in ("quota each-user", ": key "):
        with refused("USER_IN_USE", saying=named):
            erased()
    with refused("FORBIDDEN"):
        erased(actor=PersonFactory(username="owner", tenant="acme", role="admin"))
    with refused("NOT_FOUND", "tenant"):
        erased(tenant="nobody")
    with pytest.raises(Exception, match="leave the user's id out"):
        erased(reason=f"For {ANA}.")


def test_work_that_comes_during_an_erasure_undoes_it(site, monkeypatch):
    site.run("api", user_id=ANA)
    with ThreadPoolExecutor(1) as other:
        monkeypatch.setattr(
            documents, "rename", lambda _: other.submit(site.run, "api", user_id=ANA).result()
        )
        with refused("USER_IN_USE"):
            erased()
    assert (counted("quota", "each-user"), verify().differences) == ({("acme", ANA): (2, 998)}, [])


def test_an_erasure_can_change_nothing_else_in_a_record(site):
    site.run("api", user_id=ANA)
    with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
        Record.objects.update(user_id="bob")
    with transaction.atomic():
        connection.cursor().execute("SET LOCAL capacity.erasure = 'on'")
        with pytest.raises(DatabaseError, match="Cannot update"):
            Record.objects.update(charges="[]")


def test_it_goes_from_the_reasons_of_plans_items_and_of_reservations(site):
    step = {"requirements": [{"resourceId": "api"}]}
    ids = []
    for steps in ([{"id": "a", **step}], [{"id": "a", **step}, {"id": "b", **step}]):
        request = msgspec.convert({"steps": steps}, PlanRequest)
        ids.append(process.run(jobs.submit(ANYONE, "acme", request, None, None)).plan_id)
        [claimed] = plans.claim(ANYONE, Claim(plan_id=ids[-1], step_ids=("a",)))
        plans.complete(ANYONE, claimed.admission_id, Report("DECLINED", reason=f"{ANA} has no permit."))
    now = to_datetime(sums.database_now())
    room = ReservationRequest(
        resource_id="scarce",
        starts_at=now + timedelta(days=1),
        ends_at=now + timedelta(days=2),
        capacity=Capacity(max_concurrency=1),
        reason=f"For {ANA}",
    )
    assert reservations.make(operator(), "acme", room).decision == "ADMIT"
    holders = [table for table, _ in tables_with("has no permit")]
    assert {"admission_planitem", "admission_cell"} <= set(holders)

    alias = erased().alias

    assert tables_with("zelda") == []
    assert [table for table, _ in tables_with(f"{alias} has no permit")] == holders
    assert [each.note for each in reservations.seen(operator())] == [f"For {alias}"]
    assert [plans.read(ANYONE, each).state for each in ids] == ["COMPLETED", "RUNNING"]


def test_retention_forgets_a_users_id_in_their_own_labels_unless_a_limit_counts_by_it(site):
    move(operator(), "quota", "each-user", "RETIRED")
    load(BY_LABEL)
    site.run("api", user_id=ANA, labels={"customer": ANA, "project": "apollo"})
    site.run("api", user_id="42", labels={"project": "42"})
    site.run("api", user_id="kept@example.com", labels={"owner": "kept@example.com"})
    site.age_records(15)
    assert keeper.catch_up(30)

    retention.prune(), users.forget_old(), keeper.forget_old_mentions()

    assert [table for table, _ in tables_with("zelda") if table != "admission_cell"] == []
    now = sums.database_now()
    by = ("label.customer", "label.project")
    report = usage.prepare(operator(), Span(now - 900 * DAY_MS, now), "UTC", by)
    assert {tuple(each.values): each.money for each in report.lines()} == dict.fromkeys(
        [(retention.FORGOTTEN, "apollo"), ("", "42"), ("", "")], 250_000_000
    )
    assert verify(full=True).differences == []
    move(operator(), "budget", "by-label", "RETIRED")
    retention.prune()
    assert [table for table, _ in tables_with("kept@") if table != "admission_cell"] == []


def test_retention_forgets_every_id_that_no_limit_needs(site):
    move(operator(), "quota", "each-user", "RETIRED")
    load(LIMITS + 'quotas: [{id: lifetime, tenant: globex, user: "*", limit: 9, period: TOTAL}]')
    top_ups.add(operator(), "wallet", TopUpRequest(amount="5", tenant="acme", user="funded"))
    for tenant, user in (("acme", "funded"), ("globex", "capped")):
        site.run("api", tenant=tenant, user_id=user)
    move(operator(), "budget", "small", "RETIRED")
    for user in (ANA, "zelda2"):
        site.run("api", user_id=user)
    assert verify().differences == []
    site.age_records(15)
    connection.cursor().execute("UPDATE admission_topup SET at = at - interval '15 months'")
    wallet = live.catalog().allowances["BUDGET/wallet"]
    wallets.count(wallet, 0, NEVER, sums.database_now())  # Its cell has times too.
    site.run("api", user_id="recent")
    assert keeper.catch_up(30)

    retention.prune(), users.forget_old(), keeper.forget_old_mentions()

    assert [table for table, _ in tables_with("zelda") if table != "admission_cell"] == []
    assert set(Record.objects.filter(action="carry").values_list("user_id", flat=True)) == {
        "funded",
        "capped",
        retention.FORGOTTEN,
    }
    assert spend_by_user() == {
        ("acme", retention.FORGOTTEN): 750_000_000,
        ("globex", retention.FORGOTTEN): 250_000_000,
        ("acme", "recent"): 250_000_000,
    }
    assert counted("quota", "lifetime") == {("globex", "capped"): (1, 8)}
    assert verify().differences == []
