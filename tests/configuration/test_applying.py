from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from apps.audit.models import AuditRecord
from apps.configuration import changes, edits, published, raises
from apps.tenancy.actor import operator
from tests.factories import PersonFactory
from tests.support.governance import command, create, move, patch, row, serving, set_slots, slots

FILE = "resources: [{id: a, type: API, capacity: {maxConcurrency: %d}}, {id: b, type: API}]"


@pytest.fixture
def apply(db, tmp_path):
    def run(text, *options):
        (tmp_path / "c.yaml").write_text(text)
        return command("apply", tmp_path / "c.yaml", *options)

    run("timeZone: Asia/Tokyo\n" + FILE % 5)
    return run


@pytest.fixture
def admin(db):
    return PersonFactory(username="ana", tenant="*", role="admin")


def test_a_dry_run_prints_the_difference_and_changes_nothing(apply):
    assert "~ resource a\n    capacity.maxConcurrency: 5 -> 7\n" in apply(FILE % 7, "--dry-run")
    assert slots("a") == 5


def test_an_object_is_replaced_whole_and_the_rest_stays(apply):
    apply("resource: {id: a, type: LLM}", "--reason", "moved")
    assert (slots("a"), serving("resource", "a").type) == (None, "LLM")
    assert serving("resource", "b")
    assert published.load(None).configuration.time_zone == "Asia/Tokyo"
    assert AuditRecord.objects.first().reason == "moved"


def test_prune_retires_what_the_file_omits_and_a_later_file_restores_it(apply):
    assert "- resource a" in apply("resource: {id: b, type: API}", "--prune")
    assert row("resource", "a").state == "RETIRED"
    assert published.load(None).configuration.time_zone == "UTC"
    apply(FILE % 5)
    assert (slots("a"), row("resource", "a").version) == (5, 3)


def test_an_edit_made_elsewhere_is_undone_only_by_force(apply, admin):
    set_slots(admin, "a", 2)
    with pytest.raises(CommandError, match=r"resource a: capacity.maxConcurrency \(ana\)"):
        apply(FILE % 5)
    assert slots("a") == 2
    apply(FILE % 5, "--force")
    assert slots("a") == 5


def test_a_file_that_has_taken_in_the_edit_owns_the_field_again(apply, admin):
    set_slots(admin, "a", 2)
    assert apply(FILE % 2) == "No changes.\n"
    apply(FILE % 9)
    assert slots("a") == 9


def test_a_setting_is_guarded_like_an_object(apply, admin):
    changes.submit(admin, [edits.patch_settings({"timeZone": "Europe/Lisbon"})])
    with pytest.raises(CommandError, match="timeZone"):
        apply("timeZone: Asia/Tokyo")
    apply("timeZone: Europe/Lisbon")
    assert '"Europe/Lisbon" -> "UTC"' in apply("timeZone: UTC")


def test_a_file_may_change_other_fields_of_an_edited_object(apply, admin):
    patch(admin, "resource", "a", name="Kept")
    apply("resource: {id: a, name: Kept, type: API}")
    assert slots("a") is None


def test_prune_does_not_undo_a_creation_nor_apply_a_retirement(apply, admin):
    create(admin, "resource", id="c", type="API")
    with pytest.raises(CommandError, match="resource c: state"):
        apply(FILE % 5, "--prune")
    move(admin, "resource", "b", "RETIRED")
    with pytest.raises(CommandError, match="resource b: state"):
        apply(FILE % 5)


def test_apply_keeps_a_temporary_raise_and_a_deprecation(apply):
    until = timezone.now() + timedelta(hours=1)
    wanted = raises.Raise(kind="resource", id="a", field="maxConcurrency", limit="9", until=until)
    changes.submit(operator(), [raises.raising(operator(), wanted)])
    move(operator(), "resource", "a", "DEPRECATED")
    apply(FILE % 6, "--prune", "--force")
    assert [each.limit for each in published.load(None).raises] == ["9"]
    assert row("resource", "a").state == "DEPRECATED"


def test_apply_activates_a_draft_that_it_names_and_prune_leaves_the_others(apply, admin):
    for id_ in ("c", "d"):
        create(admin, "resource", "DRAFT", id=id_, type="API")
    apply("resource: {id: c, type: API}", "--prune")
    assert (row("resource", "c").state, row("resource", "d").state) == ("ACTIVE", "DRAFT")


def test_a_missing_file_is_one_line(db):
    with pytest.raises(CommandError, match="Cannot read"):
        command("apply", "/no/such.yaml")
