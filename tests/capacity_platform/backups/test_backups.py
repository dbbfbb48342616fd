import json
import stat
import zipfile
from decimal import Decimal
from functools import partial

import psycopg
import pytest

from apps.admission.storage import partitions
from apps.kernel.model.values import NEVER
from capacity_platform.backups import archive, restoring, saving
from capacity_platform.errors import SetupError
from tests.promises.scenario import LONG_LEASE_MS, await_more, budget, money, resource, set_up, traffic
from tests.support.installations import refusal
from tests.support.stack import frozen

AWKWARD_TEXT = "São\tPaulo\n\\.\n\\N 'x' 😀"


def save(stack, path):
    with stack.orm():
        return saving.save(path)


def restore(stack, path, replace=True):
    with stack.orm(), archive.reading(path) as (file, manifest):
        restoring.restore(file, manifest, replace=replace)


def contents(stack):
    """Every table of the database, whether or not a backup knows of it."""
    tables = stack.sql(
        "SELECT relname FROM pg_class"
        " WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition"
    )
    with stack.connect() as connection:
        return {
            name: connection.execute(f"SELECT t::text FROM {name} t ORDER BY 1").fetchall()
            for (name,) in tables
            if name != "django_migrations"
        }


def cycle(api):
    """Whether it was charged. A restore may take the admission away between the two calls."""
    asked = api.admit("api", leaseMs=LONG_LEASE_MS)
    done = api.act(asked, "complete") if asked.status == 200 else asked
    assert done.status in (200, 404, 503), done
    return done.status == 200


@pytest.fixture(scope="module")
def saved(stacks, tmp_path_factory):
    """A stack with no process, and a backup of it that it has since moved on from."""
    with stacks(web=0) as stack:
        stack.apply({"tenants": [{"id": "acme"}]}, f"--reason={AWKWARD_TEXT}")
        stack.path = tmp_path_factory.mktemp("backups") / "backup.zip"
        save(stack, stack.path)
        stack.when_saved = contents(stack)
        stack.apply({"tenants": [{"id": "later"}]})
        yield stack


def test_a_backup_and_a_restore_under_load_leave_exact_books(new_stack, tmp_path):
    stack = new_stack(web=2)
    callers = set_up(stack, resource(maxConcurrency=100), budgets=[budget(1_000_000)])
    with traffic(callers, cycle, threads=4) as charged:
        await_more(charged)
        before = len(charged)
        save(stack, tmp_path / "backup.zip")
        after = len(charged) + 4
        assert all(charged)
        stack.apply({"resources": [{"id": "later", "type": "API"}]})
        later_key = stack.key("acme")
        await_more(charged)
        assert stack.caller(later_key).admit("later")["decision"] == "ADMIT"
        restore(stack, tmp_path / "backup.zip")
        await_more(charged)
    assert charged[-1]
    assert "No difference" in stack.command("verify")
    assert stack.caller(later_key).admit("api").status == 401

    restore(stack, tmp_path / "backup.zip")
    completed = stack.stored_states().count("COMPLETED")
    assert before <= completed <= after
    assert [money(api)[0] for api in callers] == [Decimal(completed)] * 2
    assert all(api.admit("later").status == 404 for api in callers)
    assert "Traceback" not in stack.log()


def test_a_running_process_forgets_what_it_knew_though_the_turn_is_the_same(new_stack, tmp_path):
    stack = new_stack()
    [api] = set_up(stack, resource(maxConcurrency=1))
    save(stack, tmp_path / "backup.zip")
    assert api.admit("api", leaseMs=LONG_LEASE_MS)["decision"] == "ADMIT"
    [(turn,)] = stack.sql("SELECT turn FROM admission_head")
    with frozen(stack.web[0]):
        restore(stack, tmp_path / "backup.zip")
        stack.sql("UPDATE admission_head SET turn = %s", [turn])  # as if other processes had got that far
    assert api.admit("api")["decision"] == "ADMIT"


def test_a_restore_goes_over_rows_whose_partition_has_expired_since_the_backup(new_stack, tmp_path):
    stack = new_stack()
    [api] = set_up(stack, resource())
    assert cycle(api)
    save(stack, tmp_path / "backup.zip")
    with stack.orm():
        for series in partitions.DETAIL:
            partitions.drop_before(series, NEVER)
    assert stack.sql("SELECT count(*) FROM admission_settled_strays") == [(1,)]

    restore(stack, tmp_path / "backup.zip")

    assert stack.stored_states() == ["COMPLETED"]
    assert stack.sql("SELECT count(*) FROM admission_settled_strays") == [(0,)]
    with pytest.raises(psycopg.Error, match="Cannot delete rows"):
        stack.sql("DELETE FROM admission_record")


def test_a_restore_gives_back_every_row_and_keeps_the_guards(saved, new_stack):
    stack = new_stack(web=0)
    stack.sql("CREATE TABLE audit_of_someone_else AS SELECT 1")
    restore(stack, saved.path, replace=False)
    now, then = contents(stack), dict(saved.when_saved)
    assert now.pop("audit_of_someone_else") == [("(1)",)]
    assert now.pop("admission_head") != then.pop("admission_head")
    assert "restore,backup,backup.zip" in now["audit_auditrecord"].pop()[0]
    assert now == then
    assert stack.sql("SELECT FROM admission_steps_strays") == []
    assert set(now) < set(json.loads(zipfile.ZipFile(saved.path).read(archive.MANIFEST))["tables"])
    stack.apply({"tenants": [{"id": "next"}]})
    with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
        stack.sql("TRUNCATE admission_record")


def edited(path, change):
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(members[archive.MANIFEST])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as target:
        for name, content in members.items():
            target.writestr(name, json.dumps(manifest) if name == archive.MANIFEST else content)


def flip_a_byte(path):
    with zipfile.ZipFile(path) as file:
        at = file.getinfo(archive.member("auth_permission")).header_offset + 200
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def editing(change):
    return partial(edited, change=change)


TENANTS = archive.member("tenancy_tenant")
SPOILED = {
    "absent": (lambda path: path.unlink(), "Cannot read"),
    "empty": (lambda path: path.write_bytes(b""), "not a backup"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:-30]), "cut short"),
    "a pg_dump": (lambda path: path.write_bytes(b"PGDMP" * 100), "not a backup"),
    "another archive": (editing(lambda _, members: members.pop(archive.MANIFEST)), "not a backup"),
    "a flipped bit": (flip_a_byte, "damaged"),
    "a missing table": (editing(lambda _, members: members.pop(TENANTS)), "damaged"),
    "a bad manifest": (editing(lambda manifest, _: manifest.pop("tables")), "damaged"),
    "a later version": (editing(lambda m, _: m["migrations"].append(["audit", "9999_x"])), "later version"),
    "other tables": (editing(lambda m, _: m["tables"].pop("tenancy_tenant")), "tables are not those"),
    "missing rows": (editing(lambda _, members: members.update({TENANTS: b""})), "has 0 rows, not 1"),
}


@pytest.mark.parametrize("how", SPOILED)
def test_a_spoiled_file_is_refused_and_nothing_is_lost(saved, tmp_path, how):
    spoil, complaint = SPOILED[how]
    path = tmp_path / "spoiled.zip"
    path.write_bytes(saved.path.read_bytes())
    spoil(path)
    before = contents(saved)
    with pytest.raises(SetupError, match=complaint):
        restore(saved, path)
    assert contents(saved) == before


def test_data_is_overwritten_only_when_told(saved, empty):
    before = contents(saved)
    assert "add --replace" in refusal(empty, "restore", str(saved.path), **saved.environment)
    assert contents(saved) == before


def test_a_backup_is_private_and_replaces_no_file(saved, tmp_path):
    assert stat.S_IMODE(saved.path.stat().st_mode) == 0o600
    content = saved.path.read_bytes()
    with pytest.raises(SetupError, match="already exists"):
        save(saved, saved.path)
    with pytest.raises(SetupError, match="No such file"):
        save(saved, tmp_path / "nowhere/backup.zip")
    assert saved.path.read_bytes() == content
    assert list(saved.path.parent.iterdir()) == [saved.path]


def test_a_backup_from_before_an_upgrade_is_migrated_as_it_is_restored(new_stack, tmp_path):
    stack = new_stack(web=0)
    stack.command("migrate", "sessions", "zero")
    assert "django_session" not in save(stack, tmp_path / "old.zip").tables
    restore(stack, tmp_path / "old.zip")
    assert stack.sql("SELECT count(*) FROM django_session") == [(0,)]
