"""Follows the operations manual on loopback: separate roles, external servers, and its nginx example.

An ordinary user runs it with the installed server's Python. Its argument is a Python with the client alone.
"""

import os
import re
import secrets
import shlex
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx2
import psycopg

from capacity_platform import listener
from capacity_platform.embedded import programs
from capacity_platform.processes import wait_until

MANUAL = Path(__file__).resolve().parent.parent / "docs/how-to/deploy.md"
CAPACITY = Path(sys.executable).with_name("capacity")
PASSWORD = secrets.token_hex(12)
CONFIGURATION = """
tenants: [{id: acme}]
resources: [{id: api, type: API, capacity: {maxConcurrency: 1}, cost: {perRequest: 1}}]
budgets: [{id: cap, tenant: acme, limit: 100, period: TOTAL}]
"""
THREE_JOBS = """
import asyncio, sys
from capacity_client import AsyncClient

async def job(client):
    async with client.admit(resource="api"):
        await asyncio.sleep(0.2)

async def main():
    async with AsyncClient(*sys.argv[1:]) as client:
        await asyncio.gather(*(job(client) for _ in range(3)))

asyncio.run(main())
"""


def free_port() -> int:
    with listener.bind("127.0.0.1", 0) as free:
        return int(free.getsockname()[1])


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def expect(claim: str, holds: Callable[[], object], seconds: float = 0) -> None:
    if not wait_until(holds, seconds, every=0.2):
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


class Deployment(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.database, self.redis, self.tls, *self.web = (free_port() for _ in range(5))
        self.url = f"https://localhost:{self.tls}"
        self.environment = os.environ | {
            "DATABASE_URL": f"postgresql://capacity:{PASSWORD}@127.0.0.1:{self.database}/capacity",
            "REDIS_URL": f"redis://:{PASSWORD}@127.0.0.1:{self.redis}/3",
            "CAPACITY_SECRET_KEY": secrets.token_urlsafe(50),
            "CAPACITY_PUBLIC_URL": self.url,
            "CAPACITY_DATA_DIR": "/nonexistent",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
            "SSL_CERT_FILE": str(self.folder / "capacity.crt"),
            "NO_PROXY": "localhost",
        }

    def run(self, *command: str | Path, given: str = "") -> str:
        return subprocess.check_output(command, env=self.environment, cwd=self.folder, input=given, text=True)

    def succeeds(self, *command: str | Path) -> bool:
        return subprocess.run(command, env=self.environment, cwd=self.folder).returncode == 0

    def start(self, *command: str | Path, port: int | None = None) -> subprocess.Popen[bytes]:
        process = self.enter_context(subprocess.Popen(command, env=self.environment, cwd=self.folder))
        self.callback(process.terminate)
        if port and not wait_until(lambda: is_open(port), 120, every=0.2):
            sys.exit(f"FAILED: {command[0]} did not start")
        return process

    def start_servers(self) -> None:
        """The service's role owns its database, and is no superuser."""
        tools = programs.postgresql()
        (self.folder / "password").write_text(PASSWORD)
        self.run(tools / "initdb", *shlex.split("-D pg -U dba -E UTF8 -N -A scram-sha-256 --pwfile password"))
        options = f"-D pg -h 127.0.0.1 -p {self.database} -k '' --log_min_messages=fatal"
        self.start(tools / "postgres", *shlex.split(options))
        as_dba = f"postgresql://dba:{PASSWORD}@127.0.0.1:{self.database}/postgres"
        wait_until(lambda: psycopg.pq.PGconn.ping(as_dba.encode()) == psycopg.pq.Ping.OK, 60)
        with psycopg.connect(as_dba, autocommit=True) as connection:
            connection.execute(f"CREATE ROLE capacity LOGIN PASSWORD '{PASSWORD}'".encode())
            connection.execute("CREATE DATABASE capacity OWNER capacity")
        options = f"--bind 127.0.0.1 --port {self.redis} --requirepass {PASSWORD} --logfile redis.log"
        self.start(programs.redis(), *options.split(), port=self.redis)

    def start_nginx(self) -> None:
        certificate = "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout capacity.key -out capacity.crt"
        self.run(
            "openssl",
            *certificate.split(),
            "-subj",
            "/CN=localhost",
            "-addext",
            "subjectAltName=DNS:localhost",
        )
        [example] = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        temporary = (
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        for written, here in {
            "http {": f"http {{ access_log off; {' '.join(temporary)}",
            "listen 443": f"listen 127.0.0.1:{self.tls}",
            "capacity.example.com": "localhost",
            "/etc/ssl/capacity/": "",
            "10.0.0.11:8000": f"127.0.0.1:{self.web[0]}",
            "10.0.0.12:8000": f"127.0.0.1:{self.web[1]}",
        }.items():
            assert written in example, f"The manual's example no longer has {written}"
            example = example.replace(written, here)
        (self.folder / "nginx.conf").write_text(f"daemon off; pid nginx.pid;\n{example}")
        self.start("nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr", port=self.tls)

    def browser(self) -> httpx2.Client:
        trusting = ssl.create_default_context(cafile=self.environment["SSL_CERT_FILE"])
        return self.enter_context(
            httpx2.Client(base_url=self.url, verify=trusting, trust_env=False, timeout=90)
        )


def check_the_admin(site: Deployment) -> None:
    browser = site.browser()
    page = browser.get("/admin/login/", headers={"Accept-Language": "pt-BR"})
    expect("the sign-in page is translated", lambda: "Entrar" in page.text)
    expect("HSTS is sent", lambda: "Strict-Transport-Security" in page.headers)
    form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    browser.post("/admin/login/", data=form, headers={"Origin": site.url})
    expect(
        "both web processes know the session",
        lambda: all(browser.get("/admin/").is_success for _ in range(4)),
    )
    expect("cookies are secure", lambda: all(cookie.secure for cookie in browser.cookies.jar))
    files = set(re.findall(r'"(/static/[^"]+)"', browser.get("/admin/").text))
    expect("static files are served", lambda: files and all(browser.get(each).is_success for each in files))
    plain = httpx2.get(f"http://127.0.0.1:{site.web[0]}/admin/", trust_env=False)
    expect("plain HTTP leads to TLS", lambda: plain.headers["Location"] == f"{site.url}/admin/")


def check_restarts(site: Deployment, webs: list[subprocess.Popen[bytes]]) -> None:
    site.run(CAPACITY, "apply", "-", given="tenants: [{id: acme}]\nresources: [{id: free, type: API}]")
    key, has_ended = site.run(CAPACITY, "key", "create", "--tenant", "acme").strip(), threading.Event()

    def work(api: httpx2.Client) -> list[int]:
        """It repeats no call."""
        api.headers["Authorization"] = f"Bearer {key}"
        statuses, until = [], time.monotonic() + 300
        while not has_ended.wait(0.01) and time.monotonic() < until:
            reply = api.post("/api/v1/admissions", json={"requirements": [{"resourceId": "free"}]})
            statuses.append(reply.status_code)
            if reply.is_success:
                statuses.append(
                    api.post(f"/api/v1/admissions/{reply.json()['admissionId']}/complete").status_code
                )
        return statuses

    with ThreadPoolExecutor(4) as threads:
        callers = [threads.submit(work, site.browser()) for _ in range(4)]
        try:
            for place, port in enumerate(site.web):
                time.sleep(1)
                webs[place].terminate()
                webs[place].wait()
                webs[place] = site.start(CAPACITY, "web", "--port", str(port), port=port)
        finally:
            has_ended.set()
    statuses = [status for each in callers for status in each.result()]
    expect(
        f"replacing both web processes fails none of {len(statuses)} calls", lambda: set(statuses) == {200}
    )


def check_the_work(site: Deployment, client_python: str, one_web: subprocess.Popen[bytes]) -> None:
    site.run(CAPACITY, "apply", "-", given=CONFIGURATION)
    key = site.run(CAPACITY, "key", "create", "--role", "admin").strip()
    planner_key = site.run(CAPACITY, "key", "create", "--tenant", "acme").strip()
    api = site.browser()
    api.headers.update({"Authorization": f"Bearer {key}", "Capacity-Tenant": "acme"})

    def has_spent(amount: str) -> Callable[[], bool]:
        return lambda: api.get("/api/v1/budgets/cap/balance").json().get("consumed") == amount

    site.run(client_python, "-c", THREE_JOBS, site.url, planner_key)
    expect("the client waits its turn through nginx", has_spent("3.00"))
    link = api.get("/api/v1/admissions?limit=1").json()["next"]
    expect("links keep the public address", lambda: link.startswith(site.url))
    api.post("/api/v1/admissions", json={"requirements": [{"resourceId": "api"}], "leaseMs": 100})
    database = site.enter_context(psycopg.connect(site.environment["DATABASE_URL"], autocommit=True))
    expired = "SELECT FROM admission_admission WHERE state = 'LEASE_EXPIRED'"
    expect("Celery expires a lease", lambda: database.execute(expired).rowcount, 120)

    site.run(CAPACITY, "backup", "backup.zip")
    one_web.terminate()
    one_web.wait()
    site.run(client_python, "-c", THREE_JOBS, site.url, planner_key)
    expect("one web process carries on alone", has_spent("7.00"))
    site.run(CAPACITY, "restore", "backup.zip", "--replace")
    expect("a restore takes effect at once", has_spent("4.00"), 30)
    expect("the books agree", lambda: site.run(CAPACITY, "verify").startswith("No difference"))


with Deployment() as site:
    site.start_servers()
    expect(
        "check --deploy is clean", lambda: site.run(CAPACITY, "check", "--deploy", "--fail-level", "WARNING")
    )
    site.run(CAPACITY, "migrate")
    site.run(CAPACITY, "createsuperuser", "--noinput", "--username", "admin", "--email", "")
    site.start(CAPACITY, "worker")
    site.start(CAPACITY, "beat")
    webs = [site.start(CAPACITY, "web", "--port", str(port), port=port) for port in site.web]
    site.start_nginx()
    check_the_admin(site)
    expect("doctor finds no problem", lambda: site.succeeds(CAPACITY, "doctor"), 60)
    check_restarts(site, webs)
    check_the_work(site, sys.argv[1], webs[0])
