import os
import re
import signal
import stat
from contextlib import suppress

import psycopg
import pytest
import redis
from django.contrib.auth.hashers import check_password
from django.test import override_settings

from capacity_platform.queues import QUEUES
from tests.support.http import Caller, read_reply
from tests.support.installations import alive, apply, descendants, parents, refusal
from tests.support.waiting import eventually

CHILDREN = ["postgresql", "redis", "web-1", "web-2", *(f"worker-{queue.name}" for queue in QUEUES), "beat"]


@pytest.fixture(scope="module")
def first_start(awkward):
    del awkward.environment["CAPACITY_ADMIN_PASSWORD"]
    with awkward as site:
        site.first_output = site.log.read_text()
        resources = [{"id": name, "type": "API", "capacity": {"maxConcurrency": 1}} for name in "abcd"]
        apply(site, {"tenants": [{"id": "acme"}], "resources": resources})
        site.key = site.run("key", "create", "--tenant", "acme")
        yield site


@pytest.fixture
def site(first_start):
    if first_start.process.poll() is not None:
        first_start.start()
    return first_start


def api(site):
    return Caller(site.url, site.key)


def ask(site, question):
    with psycopg.connect(site.folder.database_url()) as connection:
        return connection.execute(question).fetchone()[0]


def own_children(site):
    table = parents()
    return [name for name in CHILDREN if table.get(site.pid(name)) == site.process.pid]


def test_the_first_start_prints_the_admins_password(site):
    password = re.search(r"Admin password: (\S{20,})", site.first_output).group(1)
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.PBKDF2PasswordHasher"]):
        assert check_password(password, ask(site, "SELECT password FROM auth_user WHERE is_superuser"))


def test_it_serves_on_loopback_with_every_role_as_its_own_child(site):
    assert site.url.startswith("http://127.0.0.1:")
    assert own_children(site) == CHILDREN
    assert api(site).get("/readyz").status == 200


def test_the_database_is_durable_and_private(site):
    assert ask(site, "SHOW fsync") == ask(site, "SHOW synchronous_commit") == "on"
    assert ask(site, "SHOW listen_addresses") == ""
    assert ask(site, "SELECT 'AÇÃO' ILIKE 'ação'")
    assert stat.S_IMODE(site.folder.sockets.stat().st_mode) == 0o700
    assert site.folder.sockets.stat().st_uid != 0


def test_every_queue_has_a_worker_that_takes_what_any_process_sends(site):
    send = f"""
from apps.audit.tasks import prune
for queue in {[queue.name for queue in QUEUES]}:
    prune.apply_async(queue=queue)
"""
    with redis.Redis.from_url(site.folder.redis_url()) as broker:
        with broker.monitor() as commands:
            site.run("shell", "-c", send)
            while not commands.next_command()["command"].startswith("LPUSH slow"):
                pass
        eventually(lambda: not any(broker.llen(queue.name) for queue in QUEUES), 60)


def test_a_second_up_is_told_about_the_first(site):
    said = refusal(site, "up", "--port=0")
    assert "already running" in said
    assert str(site.process.pid) in said
    assert own_children(site) == CHILDREN


def test_a_port_in_use_is_named(site, empty):
    port = site.url.rpartition(":")[2]
    assert f"Cannot listen on 127.0.0.1 port {port}" in refusal(empty, "up", f"--port={port}")


def test_children_that_die_are_started_again(site):
    held = api(site).admit("a", leaseMs=600_000)
    before = {name: site.pid(name) for name in CHILDREN}
    everything = descendants(site.process.pid)
    for pid in before.values():
        os.kill(pid, signal.SIGKILL)

    eventually(lambda: own_children(site) == CHILDREN and not alive(before.values()), 60)
    eventually(lambda: api(site).get("/readyz").status == 200)
    assert api(site).read(held)["state"] == "ADMITTED"
    assert not alive(everything)


@pytest.mark.parametrize(("victims", "resource"), [("up", "b"), ("everything", "c")])
def test_it_starts_cleanly_after_kill_9(site, victims, resource):
    held = api(site).admit(resource, leaseMs=600_000)
    everything = descendants(site.process.pid)
    site.process.kill()
    for pid in everything if victims == "everything" else ():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    site.process.wait()

    site.options[0] = f"--port={site.url.rpartition(':')[2]}"
    site.start()
    assert own_children(site) == CHILDREN
    assert not alive(everything)
    assert "password" not in site.log.read_text()
    assert api(site).read(held)["state"] == "ADMITTED"
    assert api(site).admit(resource)["decision"] == "QUEUE"


def test_sigterm_stops_everything_without_sitting_out_long_polls(site):
    api(site).admit("d")
    poll = api(site).send(
        "POST", "/api/v1/admissions", {"requirements": [{"resourceId": "d"}], "waitMs": 60_000}
    )
    eventually(lambda: api(site).resource("d")["queueDepth"] == 1)
    everything = descendants(site.process.pid)

    site.process.terminate()
    assert site.process.wait(30) == 0
    assert not alive(everything)
    assert read_reply(poll)["decision"] == "QUEUE"
    assert "Traceback" not in site.log.read_text()
