import os
import signal

import yaml

from capacity_platform.embedded.postgresql import PostgreSQL
from capacity_platform.embedded.redis import Redis
from tests.support.installations import alive, apply, command, parents
from tests.support.waiting import all_at_once, eventually

# A command that holds a connection until it is told to go on, and then uses it.
LONG_COMMAND = """
from django.db import connection
cursor = connection.cursor()
print("connected", flush=True)
input()
cursor.execute("SELECT 'still connected'")
print(cursor.fetchone()[0])
"""


def running(site):
    return [server.name for server in (PostgreSQL(site.folder), Redis(site.folder)) if server.is_running()]


def test_several_commands_at_once_in_a_new_folder_all_work_and_leave_nothing_running(awkward):
    keys = all_at_once(3, lambda _: awkward.run("key", "create", "--role", "viewer"))
    assert len(set(keys)) == 3
    assert all(len(key.split()) == 1 for key in keys)
    assert running(awkward) == []


def test_the_servers_of_a_killed_command_are_used_and_then_stopped_by_the_next(awkward):
    with command(awkward, "shell", "-v0", "-c", LONG_COMMAND) as victim:
        assert victim.stdout.readline() == "connected\n"
        victim.kill()
    assert running(awkward) == ["postgresql", "redis"]
    apply(awkward, {"tenants": [{"id": "acme"}]})
    assert running(awkward) == []
    assert [tenant["id"] for tenant in yaml.safe_load(awkward.run("export"))["tenants"]] == ["acme"]


def test_an_interrupted_command_stops_its_servers(awkward):
    with command(awkward, "shell", "-v0", "-c", LONG_COMMAND) as process:
        assert process.stdout.readline() == "connected\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert running(awkward) == []


def test_up_keeps_the_servers_of_a_running_command_and_then_looks_after_them(awkward):
    with command(awkward, "shell", "-v0", "-c", LONG_COMMAND) as process:
        assert process.stdout.readline() == "connected\n"
        with awkward as site:
            assert process.communicate("\n")[0] == "still connected\n"
            assert running(site) == ["postgresql", "redis"]

            adopted = site.pid("postgresql")
            os.kill(adopted, signal.SIGKILL)
            eventually(lambda: parents().get(site.pid("postgresql")) == site.process.pid)
            assert not alive([adopted])
    assert running(awkward) == []
