from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.db import connection

from apps.audit import revision
from apps.audit.models import AuditRecord, Event
from apps.configuration import changes, edits, previews, shapes, storage
from apps.configuration.discovery.found import Found, drafts_of
from apps.configuration.kinds import KINDS
from apps.configuration.signals import about_to_apply
from apps.kernel.model.problems import Problem
from apps.tenancy import identities, issuing
from tests.factories import KeyHolderFactory, PersonFactory
from tests.support.governance import (
    World,
    create,
    move,
    patch,
    refused,
    row,
    serving,
    set_slots,
    slots,
)

RESOURCE = KINDS["resource"]
ACMES = {"type": "API", "tenantScope": "TENANT", "tenant": "acme"}


def slots_edit(actor, id_, count, **how):
    return edits.patch(actor, RESOURCE, id_, {"capacity": {"maxConcurrency": count}}, **how)


@pytest.fixture
def second(world):
    return PersonFactory(username="second", tenant="acme", role="owner")


def test_a_change_leaves_a_version_a_record_and_an_event(world):
    change = changes.submit(world.owner, [slots_edit(world.owner, "acme-api", 1)], reason="too busy")
    record, event = AuditRecord.objects.first(), Event.objects.last()
    assert (row("resource", "acme-api").version, change.revision, revision.current()) == (2, 2, 2)
    assert (record.actor_name, record.action, record.reason, record.tenant) == (
        "owner",
        "update",
        "too busy",
        "acme",
    )
    assert [side["capacity"]["maxConcurrency"] for side in (record.before, record.after)] == [3, 1]
    assert (event.type, event.subject, event.tenant) == ("CONFIGURATION_CHANGED", "resource/acme-api", "acme")


def test_a_preview_shows_the_difference_and_stores_nothing(world):
    edit = edits.patch(world.owner, RESOURCE, "acme-api", {"capacity": None, "queue": {"maxDepth": 5}})
    [step] = previews.preview(world.owner, [edit]).steps
    assert sorted(step.differences) == [("capacity.maxConcurrency", 3, None), ("queue.maxDepth", 10_000, 5)]
    assert (slots("acme-api"), revision.current()) == (3, 1)


def test_no_difference_is_no_change(world):
    assert set_slots(world.owner, "acme-api", 3) is None
    assert revision.current() == 1


def test_a_patch_keeps_other_fields_and_refuses_a_typo_or_a_new_id(world):
    patch(world.owner, "resource", "acme-api", capacity={"dailyLimit": 7})
    assert slots("acme-api") == 3
    with refused(400, "capacity.maxConcurency"):
        patch(world.owner, "resource", "acme-api", capacity={"maxConcurency": None})
    with refused(400, "id"):
        patch(world.owner, "resource", "acme-api", id="other")


def test_a_stale_edit_is_refused_by_version_or_by_revision(world):
    edit = slots_edit(world.owner, "acme-api", 7)
    patch(world.admin, "resource", "acme-api", name="Meanwhile")
    with refused("STALE_EDIT"):
        changes.submit(world.owner, [edit])
    with refused("STALE_EDIT"):
        slots_edit(world.owner, "acme-api", 7, version=1)
    with refused("STALE_EDIT"):
        changes.submit(world.owner, [slots_edit(world.owner, "acme-api", 7)], revision=1)
    assert changes.submit(world.admin, [slots_edit(world.admin, "shared-api", 7)], revision=1)


def test_a_failure_while_writing_leaves_nothing(world, monkeypatch):
    monkeypatch.setattr(storage.Event.objects, "bulk_create", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        set_slots(world.owner, "acme-api", 1)
    assert (slots("acme-api"), revision.current()) == (3, 1)


def test_a_bulk_edit_is_one_change_and_all_or_nothing(world):
    with refused(400, "globex-api.reservedForCritical"):
        changes.submit(
            world.admin,
            edits.patch_many(world.admin, RESOURCE, ["acme-api", "globex-api"], {"reservedForCritical": 1}),
        )
    with refused(404):
        edits.patch_many(world.owner, RESOURCE, ["acme-api", "globex-api"], {"name": "x"})
    change = changes.submit(
        world.admin, edits.patch_many(world.admin, RESOURCE, ["acme-api", "globex-api"], {"name": "x"})
    )
    assert (change.items.count(), revision.current()) == (2, 2)


@pytest.mark.parametrize(
    ("guarded", "second"), [(True, "INVALID_INPUT"), (False, "APPLIED")], ids=["", "control"]
)
def test_of_two_edits_each_valid_alone_the_second_is_checked_again(
    transactional_db, monkeypatch, guarded, second
):
    admin = World().admin
    if not guarded:
        monkeypatch.setattr(changes, "revisions", SimpleNamespace(lock=lambda: min(revision.lock(), 1)))
    together = Barrier(2)
    clashing = [
        edits.create(KINDS["quota"], {"id": "q", "resource": "acme-api", "limit": 1, "period": "DAY"}),
        edits.move(admin, RESOURCE, "acme-api", "RETIRED"),
    ]

    def after_both_checks(**_):
        assert not connection.in_atomic_block
        together.wait(20)

    def attempt(edit):
        try:
            return changes.submit(admin, [edit]).status
        except Problem as problem:
            return problem.code
        finally:
            connection.close()

    about_to_apply.connect(after_both_checks)
    try:
        with ThreadPoolExecutor(2) as threads:
            assert sorted(threads.map(attempt, clashing)) == ["APPLIED", second]
    finally:
        about_to_apply.disconnect(after_both_checks)


class TestLifecycle:
    def test_an_object_serves_only_while_active_or_deprecated(self, world):
        create(world.owner, "resource", "DRAFT", id="new", **ACMES)
        served = [bool(serving("resource", "new"))]
        for state in ("VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"):
            move(world.owner, "resource", "new", state)
            served.append(bool(serving("resource", "new")))
        assert served == [False, False, True, True, False]
        assert row("resource", "new").version == 5

    def test_an_active_object_cannot_go_back_to_draft(self, world):
        with refused("WRONG_STATE"):
            move(world.owner, "resource", "acme-api", "DRAFT")

    def test_nothing_new_may_use_a_deprecated_object_or_serve_on_a_draft(self, world):
        move(world.admin, "resource", "shared-api", "DEPRECATED")
        set_slots(world.owner, "acme-api", 1)
        with refused(400, "dependsOn[0]", "deprecated"):
            create(world.owner, "resource", id="new", dependsOn=["shared-api"], **ACMES)
        create(world.owner, "resource", "DRAFT", id="base", **ACMES)
        create(world.owner, "resource", "DRAFT", id="top", dependsOn=["base"], **ACMES)
        with refused(400, "dependsOn[0]"):
            move(world.owner, "resource", "top", "ACTIVE")
        changes.submit(world.owner, edits.move_many(world.owner, RESOURCE, ["top", "base"], "ACTIVE"))
        assert serving("resource", "top")

    def test_a_tenant_named_by_an_override_cannot_be_retired(self, world):
        create(world.admin, "tenant", id="initech")
        patch(world.admin, "budget", "cap", overrides={"initech": 1})
        with refused(400, saying="budget 'cap'"):
            move(world.admin, "tenant", "initech", "RETIRED")

    def test_discovered_resources_are_drafts_and_a_second_scan_changes_nothing(self, world):
        found = [{"id": "found", "type": "api"}, {"id": "shared-api", "type": "llm"}]
        changes.submit(world.admin, drafts_of(shapes.read({"resources": found}, Found)))
        assert (row("resource", "found").state, serving("resource", "found")) == ("DRAFT", None)
        assert serving("resource", "shared-api").type == "API"
        assert drafts_of(shapes.read({"resources": found}, Found)) == []

    def test_a_critical_resource_needs_its_governance_fields_to_leave_draft(self, world):
        create(world.admin, "resource", "DRAFT", id="core", type="API", classification="vital", sla="99.9%")
        for state in ("VALIDATED", "ACTIVE"):
            with refused(400, "owner", "owner, securityLevel, capacity, fallback"):
                move(world.admin, "resource", "core", state)

    def test_a_classification_cannot_turn_critical_over_resources_that_lack_them(self, world):
        patch(world.admin, "resource", "shared-api", classification="plain")
        with refused(400, saying="resource 'shared-api'"):
            patch(world.admin, "classification", "plain", critical=True)


class TestApproval:
    def test_a_change_waits_for_a_second_person(self, world, second):
        change = set_slots(world.owner, "acme-vault", 9)
        assert (change.status, slots("acme-vault"), revision.current()) == ("PENDING", 2, 1)
        for actor, answer in (
            (world.owner, "SECOND_PERSON_REQUIRED"),
            (world.teammate, 403),
            (world.outsider, 404),
        ):
            assert not changes.may_approve(actor, change)
            with refused(answer):
                changes.approve(actor, change.id)
        assert changes.may_approve(second, change)
        changes.approve(second, change.id, reason="agreed")
        assert slots("acme-vault") == 9
        trail = (
            AuditRecord.objects.filter(change_id=change.id).order_by("id").values_list("action", "actor_name")
        )
        assert list(trail) == [("propose", "owner"), ("approve", "second"), ("update", "owner")]
        with refused("ALREADY_DECIDED"):
            changes.approve(world.admin, change.id)

    @pytest.mark.parametrize(
        "dodge",
        [
            lambda actor: patch(actor, "resource", "acme-vault", classification=None),
            lambda actor: patch(actor, "resource", "acme-vault", classification="plain", capacity=None),
            lambda actor: patch(actor, "classification", "regulated", requiresApproval=False),
            lambda actor: move(actor, "resource", "acme-vault", "RETIRED"),
            lambda actor: create(actor, "resource", id="new", type="API", classification="regulated"),
        ],
    )
    def test_not_even_an_admin_gets_round_it(self, world, dodge):
        assert dodge(world.admin).status == "PENDING"
        assert revision.current() == 1

    def test_a_draft_cannot_shed_its_classification_alone(self, world):
        create(world.owner, "resource", "DRAFT", id="new", classification="regulated", **ACMES)
        assert set_slots(world.owner, "new", 1).status == "APPLIED"
        assert patch(world.owner, "resource", "new", classification=None).status == "PENDING"

    def test_ones_own_keys_are_not_a_second_person(self, world, second):
        terms = {"role": "owner", "tenants": ("acme",)}
        own = KeyHolderFactory(by=world.owner, **terms)
        seconds = KeyHolderFactory(by=second, **terms)
        taken_over = identities.of_key(issuing.rotate(world.owner, seconds.id.removeprefix("key:"))[1])
        selves = (world.owner, own, KeyHolderFactory(by=own, **terms), taken_over)
        for count, author in enumerate(selves, 3):
            change = set_slots(author, "acme-vault", count)
            for approver in selves:
                with refused("SECOND_PERSON_REQUIRED"):
                    changes.approve(approver, change.id)

    def test_a_proposal_overtaken_by_another_change_cannot_be_approved(self, world, second):
        first, late = (set_slots(world.owner, "acme-vault", count) for count in (5, 6))
        changes.approve(second, first.id)
        with refused("STALE_EDIT"):
            changes.approve(second, late.id)
        assert slots("acme-vault") == 5

    def test_others_reject_and_the_author_withdraws(self, world, second):
        first, other = (set_slots(world.owner, "acme-vault", count) for count in (5, 6))
        with refused(403):
            changes.reject(world.teammate, first.id)
        assert changes.reject(second, first.id).status == "REJECTED"
        assert changes.reject(world.owner, other.id).status == "WITHDRAWN"
        with refused("ALREADY_DECIDED"):
            changes.approve(second, first.id)

    def test_a_deactivated_person_approves_nothing(self, world, second):
        change = set_slots(world.owner, "acme-vault", 9)
        User.objects.filter(username="second").update(is_active=False)
        with refused(404):
            changes.approve(PersonFactory(username="second"), change.id)
