"""A large installation: 1,000 tenants, 5,000 resources and 1,000,000 admissions, all of this month.

Real turns decide 1,250 admissions, and SQL copies them with their records. Quotas and budgets are applied
afterwards, so that they start from that history. A fifth of it is `workload.TENANT`'s. Whatever is busiest
has the id that sorts first, so the first row of a list leads to the heaviest page.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2

from benchmarks import workload
from benchmarks.harness import Bench, Stack, seconds_of
from benchmarks.load import WrongAnswer

TENANTS = [workload.TENANT, *(f"tenant-{number:03}" for number in range(1, 1000))]
SHARED = [*workload.RESOURCES, *(f"shared-{number:03}" for number in range(996))]
BUSY = "api-busy"
EVERY_TENANTS_BUDGET, EVERY_USERS_QUOTA = "all-spend", "all-users"
ADMISSIONS, WAITERS, AUDIT_RECORDS = 1_000_000, 2000, 100_000
OWNER_USERNAME = "owner"

_ORIGINALS = [*TENANTS, *[workload.TENANT] * 250]
_BATCH = 500
_BUSY_SLOTS = 20
_DAY_MS = 24 * 3600 * 1000


@dataclass
class Large:
    """The keys of a platform admin and of one tenant's owner. Their accounts share a password."""

    stack: Stack
    admin: httpx2.Client
    owner: httpx2.Client
    roll_up_seconds: float = 0
    """How long the workers took to add up the history."""


@cache
def installation(bench: Bench) -> Large:
    """Built once a run, and shared by the cases that ask for it. `--quick` has a tenth of the admissions."""
    stack = bench.enter_context(bench.start(CONFIGURATION))
    large = connect(stack)
    bench.callback(large.admin.close)
    bench.callback(large.owner.close)
    fill(large, ADMISSIONS // 10 if bench.quick else ADMISSIONS)
    large.roll_up_seconds = seconds_of(stack.await_roll_ups)
    return large


def connect(stack: Stack) -> Large:
    def client(*options: str) -> httpx2.Client:
        headers = {"Authorization": f"Bearer {stack.installation.run('key', 'create', *options)}"}
        return httpx2.Client(base_url=stack.installation.url, headers=headers, timeout=300, trust_env=False)

    return Large(stack, client("--role=admin"), client("--role=owner", f"--tenant={workload.TENANT}"))


def call(client: httpx2.Client, method: str, path: str, body: object = None) -> Any:
    reply = client.request(method, f"/api/v1{path}", json=body)
    if not reply.is_success:
        raise WrongAnswer(f"{method} {path} answered {reply.status_code}: {reply.text[:500]}")
    return reply.json()


def _resource(name: str, slots: int = 10_000, **more: object) -> dict[str, object]:
    priced = {"capacity": {"maxConcurrency": slots}, "cost": {"perRequest": "0.01"}}
    return {"id": name, "type": "API", **priced, **more}


CONFIGURATION = {
    "owners": [{"id": "finance"}],
    "classifications": [{"id": "regulated", "requiresApproval": True}],
    "tenants": [{"id": tenant} for tenant in TENANTS],
    "resources": [
        _resource(BUSY, slots=_BUSY_SLOTS, queue={"maxWaitMs": _DAY_MS, "maxDepth": 1_000_000}),
        *map(_resource, SHARED),
        *(
            _resource(f"{tenant}-api-{number}", tenantScope="TENANT", tenant=tenant)
            for tenant in TENANTS
            for number in range(4)
        ),
    ],
    "capabilities": [
        {"id": f"{tenant}-job", "resources": [{"resourceId": f"{tenant}-api-0"}]} for tenant in TENANTS
    ],
}
_PLENTY = {"limit": 10**9, "period": "MONTH"}
LIMITS = {
    "quotas": [
        {"id": EVERY_USERS_QUOTA, "user": "*", "owner": "finance", **_PLENTY},
        *({"id": f"{tenant}-requests", "tenant": tenant, **_PLENTY} for tenant in TENANTS),
    ],
    "budgets": [
        {"id": EVERY_TENANTS_BUDGET, "tenant": "*", "owner": "finance", **_PLENTY},
        *({"id": f"{tenant}-spend", "tenant": tenant, **_PLENTY} for tenant in TENANTS),
    ],
}

# Copies come in executions of ten, spread over the month so far.
# A copy's id starts with its time, as a real one does.
_COPY_ADMISSIONS = """
CREATE TEMPORARY TABLE original AS
SELECT a.*, row_number() OVER (ORDER BY md5(a.id::text)) AS place, times.*
FROM admission_admission a, LATERAL (
    SELECT (extract(epoch FROM min(at)) * 1000)::bigint AS first_ms,
        (extract(epoch FROM max(at)) * 1000)::bigint AS last_ms
    FROM admission_record WHERE admission_id = a.id
) times;

CREATE TEMPORARY TABLE copy AS
SELECT id AS original, ms, to_timestamp(ms / 1000.0) AS at, md5(serial::text) AS key, serial,
    'run-' || (serial - 1) / 10 AS run,
    (lpad(to_hex(ms), 12, '0') || '7000' || '8' || lpad(to_hex(serial), 15, '0'))::uuid AS id
FROM (SELECT count(*) AS originals, min(first_ms) - 1000 AS end_ms FROM original) sizes,
    LATERAL (SELECT (extract(epoch FROM date_trunc('month', now(), 'UTC')) * 1000)::bigint AS start_ms) month,
    generate_series(0, {copies} - 1) round, original,
    LATERAL (SELECT (round / 10 * originals + place - 1) * 10 + round % 10 + 1 AS serial) numbered,
    LATERAL (SELECT start_ms + (end_ms - start_ms) * serial / (originals * {copies}) AS ms) timed
ORDER BY serial;
ANALYZE original, copy;

INSERT INTO admission_admission (
    id, created_at, turn, tenant, state, idempotency_key, execution_id, user_id, body
)
SELECT copy.id, at, 0, tenant, state, key, run, user_id,
    replace(replace(replace(replace(replace(body,
        original.id::text, copy.id::text), idempotency_key, key), execution_id, run),
        first_ms::text, ms::text), last_ms::text, (ms + 400)::text)
FROM copy JOIN original ON original.id = copy.original;

CREATE TEMPORARY TABLE step AS
SELECT *, row_number() OVER (PARTITION BY admission_id ORDER BY number) AS place FROM admission_record;
ANALYZE step;

INSERT INTO admission_record (number, at, charged_at, admission_id, turn, {kept})
SELECT (SELECT number FROM admission_head) + 2 * (serial - 1) + place, copy.at,
    CASE WHEN charged_at IS NOT NULL THEN copy.at END, copy.id, 0, {kept}
FROM copy JOIN step ON admission_id = copy.original;

-- Another epoch makes every process read the head afresh.
UPDATE admission_head SET number = (SELECT max(number) FROM admission_record), epoch = gen_random_uuid();
"""
_KEPT_COLUMNS = """
SELECT string_agg(quote_ident(column_name), ', ') FROM information_schema.columns
WHERE table_name = 'admission_record'
    AND column_name NOT IN ('number', 'at', 'charged_at', 'admission_id', 'turn')
"""
_COPY_AUDIT_RECORDS = """
INSERT INTO audit_auditrecord (actor_id, actor_name, action, kind, object_id, tenant, owner, reason,
    before, after)
SELECT actor_id, actor_name, 'update', kind, object_id, tenant, owner, 'Review ' || round, after, after
FROM generate_series(1, 100) round, audit_auditrecord LIMIT %s - (SELECT count(*) FROM audit_auditrecord)
"""


def fill(large: Large, admissions: int) -> None:
    site = large.stack.installation
    _add_people(large)
    started = _batch(large, [_asking(tenant, number) for number, tenant in enumerate(_ORIGINALS)])
    outcomes = ["FAILURE" if number % 50 == 49 else "SUCCESS" for number in range(len(started))]
    _batch(
        large,
        [
            {
                "op": "complete",
                "admissionId": workload.expect(each, "ADMITTED")["admissionId"],
                "outcome": outcome,
            }
            for each, outcome in zip(started, outcomes, strict=True)
        ],
    )
    with large.stack.connect() as connection:
        [(kept,)] = connection.execute(_KEPT_COLUMNS).fetchall()
        connection.execute("SET work_mem = '256MB'")
        connection.execute(_COPY_ADMISSIONS.format(copies=admissions // len(started), kept=kept).encode())
        connection.execute(_COPY_AUDIT_RECORDS, [AUDIT_RECORDS])
        connection.execute("VACUUM ANALYZE")
        file = site.folder.file("limits.json")
        file.write_text(json.dumps(LIMITS))
        site.run("apply", file)
        _add_open_work(large)
        connection.execute("ANALYZE")
        connection.execute("CHECKPOINT")


def _asking(tenant: str, number: int) -> dict[str, object]:
    resources = (f"{tenant}-api-{number % 4}", SHARED[number % len(SHARED)])
    request = workload.new_request([{"resourceId": each} for each in resources])
    whose = {"tenant": tenant, "userId": f"user-{number}", "executionId": f"original-{number}"}
    return {"op": "admit", **whose, **request}


def _batch(large: Large, operations: list[dict[str, object]]) -> list[dict[str, Any]]:
    parts = (operations[start : start + _BATCH] for start in range(0, len(operations), _BATCH))
    results = [
        each
        for part in parts
        for each in call(large.admin, "POST", "/batch", {"operations": part})["results"]
    ]
    if problem := next((each for each in results if "code" in each), None):
        raise WrongAnswer(f"An operation was refused: {problem}")
    return results


def _add_people(large: Large) -> None:
    """An owner and a key for each tenant."""
    password = large.stack.installation.admin_password
    call(large.admin, "POST", "/users", {"username": OWNER_USERNAME, "password": password})
    call(large.owner, "POST", "/members", {"username": OWNER_USERNAME, "role": "owner"})
    with large.stack.connect() as connection:
        connection.execute(
            """
            WITH person AS (
                INSERT INTO auth_user (username, password, first_name, last_name, email, is_superuser,
                    is_staff, is_active, date_joined)
                SELECT tenant, '!', '', '', '', false, false, true, now() FROM unnest(%s::text[]) tenant
                RETURNING id, username
            ), member AS (
                INSERT INTO tenancy_member (user_id, tenant, role) SELECT id, username, 'owner' FROM person
            )
            INSERT INTO tenancy_apikey (id, name, digest, role, tenants, max_priority, people, created_by,
                replaced_by)
            SELECT left(md5(username), 12), username, md5(username), 'planner', ARRAY[username], 'HIGH', '{}',
                username, ''
            FROM person
            """,
            [TENANTS],
        )


def add_waiters(large: Large, count: int) -> None:
    """Of every tenant."""
    waiting = {"op": "admit", "requirements": [{"resourceId": BUSY}], "leaseMs": _DAY_MS}
    tenants = [TENANTS[number % len(TENANTS)] for number in range(count)]
    for answer in _batch(large, [{**waiting, "tenant": tenant} for tenant in reversed(tenants)])[
        _BUSY_SLOTS:
    ]:
        workload.expect(answer, "QUEUED")


def _add_open_work(large: Large) -> None:
    """Waiters, and a request for more."""
    add_waiters(large, WAITERS)
    wish = {"kind": "budget", "id": EVERY_TENANTS_BUDGET, "limit": str(2 * 10**9), "reason": "Growth"}
    call(large.owner, "POST", "/raise-requests", wish)
