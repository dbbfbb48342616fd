import pytest

from capacity_platform.embedded import programs
from capacity_platform.errors import SetupError


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with no programs but those that the test adds."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(programs, "_POSTGRESQL_FOLDERS", (f"{tmp_path}/*/bin",))
    monkeypatch.setattr(programs, "_downloads", lambda: tmp_path / "downloads")
    monkeypatch.setattr(programs, "as_account", dict)

    def add(name, script):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return add


def add_postgresql(machine, major):
    machine(f"{major}/bin/initdb", "")
    return machine(f"{major}/bin/postgres", f"echo 'postgres (PostgreSQL) {major}.2'").parent


def test_a_postgresql_that_is_too_old_is_passed_over(machine):
    add_postgresql(machine, 9)
    add_postgresql(machine, 14)
    with pytest.raises(
        SetupError, match=r"15 or later was not found. Install it with: .* install postgresql"
    ):
        programs.postgresql()
    new_enough = add_postgresql(machine, 16)
    assert programs.postgresql() == new_enough


def test_a_data_folder_gets_its_own_major_version_and_no_other(machine):
    own = add_postgresql(machine, 15)
    add_postgresql(machine, 17)
    assert programs.postgresql(15) == own
    with pytest.raises(SetupError, match="needs PostgreSQL 16"):
        programs.postgresql(16)


def test_valkey_stands_in_for_redis(machine):
    with pytest.raises(SetupError, match="Neither Redis nor Valkey"):
        programs.redis()
    valkey = machine("bin/valkey-server", "echo Valkey server v=8.1.0")
    assert programs.redis() == valkey


def test_a_failed_download_says_why_and_what_to_do_instead(machine):
    machine("bin/micromamba", "echo 'no network' >&2; exit 1")
    with pytest.raises(SetupError, match=r"no network\n.*Install it with"):
        programs.redis()
