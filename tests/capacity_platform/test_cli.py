import os
import re

import pytest

from capacity_platform import listener
from capacity_platform.cli import main
from tests.support.http import Caller
from tests.support.installations import alive, command, descendants, refusal
from tests.support.waiting import eventually


@pytest.mark.parametrize("option", ["--port=65536", "--port=x", "--web-workers=0"])
def test_a_bad_option_is_named(option, capsys, monkeypatch):
    monkeypatch.setattr("capacity_platform.cli.exit_on_signals", lambda: None)
    with pytest.raises(SystemExit):
        main(["up", option])
    assert f"argument {option.partition('=')[0]}" in capsys.readouterr().err


def test_a_mistyped_command_starts_no_server(empty):
    assert "Did you mean apply?" in refusal(empty, "aply")
    assert not (empty.folder.path / "postgresql").exists()


def test_a_data_folder_that_cannot_be_made_is_named(empty):
    assert "Cannot keep data in /dev/null/data" in refusal(
        empty, "export", CAPACITY_DATA_DIR="/dev/null/data"
    )


def test_an_unreachable_database_is_reported_without_its_password(empty):
    with listener.bind("127.0.0.1", 0) as closed:
        url = f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/capacity"
        said = refusal(empty, "export", DATABASE_URL=url, REDIS_URL=empty.folder.redis_url())
    assert "Cannot connect to PostgreSQL" in said
    assert "hunter2" not in said


def test_only_up_and_migrate_upgrade_an_external_database(empty, new_stack):
    stack = new_stack(web=0)
    stack.command("migrate", "sessions", "zero")
    assert "Run `capacity migrate`" in refusal(empty, "export", **stack.environment)
    empty.environment |= stack.environment
    empty.run("migrate")
    assert stack.sql("SELECT count(*) FROM django_session") == [(0,)]


def test_separate_roles_work_together_on_external_servers(empty, new_stack):
    stack = new_stack(web=0)
    stack.apply({"tenants": [{"id": "acme"}], "resources": [{"id": "api", "type": "API"}]})
    empty.environment |= stack.environment
    with (
        command(empty, "web", "--port=0") as web,
        command(empty, "worker") as worker,
        command(empty, "beat") as beat,
    ):
        url = re.search(r"http://\S+", web.stdout.readline()).group()
        assert Caller(url, stack.key("acme")).admit("api", leaseMs=100)["decision"] == "ADMIT"
        eventually(lambda: stack.stored_states() == ["LEASE_EXPIRED"], 60)

        roles = [web, worker, beat]
        children = set().union(*(descendants(role.pid) for role in roles))
        for role in roles:
            role.terminate()
        assert [role.wait(30) for role in roles] == [0, 0, 0]
    assert not alive(children)
    assert sorted(os.listdir(empty.folder.path)) == ["logs"]
