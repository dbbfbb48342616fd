"""The SQL of a turn, prepared once on the runner's connection. It holds no rule about any limit."""

from itertools import product

from apps.admission.models import TURNS_AN_ERA
from apps.admission.storage.head_lock import LOCK_HEAD
from apps.kernel.model.counters import ON_DEMAND

APPLICATION_NAME = "capacity-turn"
HEARTBEAT_NAME = "capacity-heartbeat-"
FROZEN_AFTER_SECONDS = 5
CLAIMS = ""
"""In place of a tenant: the key is a claim's."""

LOCK = (b"BEGIN ISOLATION LEVEL READ COMMITTED", b"EXECUTE lock_head")

UNSETTLED = frozenset({"QUEUED", "OFFERED", "ADMITTED", "UNKNOWN", "LEASE_EXPIRED"})
"""The bounds of the partition `admission_unsettled`."""
PLAIN_OF_A_RECORD = (
    *("number", "at", "admission_id", "tenant", "action", "state", "actor", "reason", "charged_at"),
    *("user_id", "agent_id", "capability", "requests"),
)
DOCUMENTS_OF_A_RECORD = ("detail", "charges", "unconfirmed")

_OPEN = "state IN ('QUEUED', 'OFFERED', 'ADMITTED')"
_BETWEEN = "',' || chr(10)"
"""A line for each row, so that one that is no JSON can be told from the rest."""
_CELL = "'[' || to_json(key) || ',' || expires_at || ',' || value || ']'"


def _time(milliseconds: str) -> str:
    return f"timestamptz 'epoch' + {milliseconds} * interval '1 millisecond'"


def _ms(time: str) -> str:
    return f"floor(extract(epoch FROM {time}) * 1000)::bigint"


def _lines(documents: str) -> str:
    return f"string_to_table({documents}, chr(10), 'null')"


def _cells_named(keys: str) -> str:
    return f"SELECT string_agg({_CELL}, {_BETWEEN}) FROM admission_cell WHERE key = ANY({keys})"


_HEAD = f"""
    h.epoch::text, h.turn, h.number, h.revision, h.written_at, h.due_at,
    (SELECT number FROM audit_revision WHERE id = 1),
    {_ms("clock_timestamp()")}, {_ms("pg_postmaster_start_time()")}
"""

# $1: the last turn that this process knows of. $2: the most missed turns to read. $3: the greatest id that it
# has met open; ids go by time, so it need not hear of most of the work that began and ended meanwhile.
_MISSED = f"""
    CASE WHEN h.turn - $1 BETWEEN 1 AND $2 THEN (
        SELECT string_agg(body, {_BETWEEN}) FROM admission_admission
        WHERE turn > $1 AND ({_OPEN} OR id <= $3)
    ) END,
    CASE WHEN h.turn - $1 BETWEEN 1 AND $2 THEN (
        SELECT string_agg({_CELL}, {_BETWEEN}) FROM admission_cell
        WHERE era >= $1 / {TURNS_AN_ERA} AND turn > $1
    ) END
"""
# Worded so that no plan can take the index by tenant instead.
_BY_KEY = f"""(
    SELECT string_agg((
        SELECT body FROM admission_admission
        WHERE idempotency_key = named.key AND tenant || '' = named.tenant LIMIT 1
    ), {_BETWEEN}) FROM (SELECT unnest($5) AS tenant, unnest($6) AS key) named
)"""
_BY_ID_OR_CLAIM = f"""(
    SELECT string_agg(body, {_BETWEEN}) FROM (
        SELECT (SELECT body FROM admission_admission WHERE id = named LIMIT 1) FROM unnest($7) named
        UNION ALL
        SELECT (SELECT body FROM admission_admission WHERE claim_key = named LIMIT 1) FROM unnest($8) named
    ) found
)"""

READ_TURN = {parts: b"read_turn_%d%d%d" % parts for parts in product((False, True), repeat=3)}
"""By whether it reads missed turns, idempotency keys, and ids or claims. A part costs the setting up of a
scan for each partition, even if nothing is named."""

# $4: the counters that the commands name. $5, $6: their tenants and keys. $7, $8: their ids, and claims.
_READ_TURN = "".join(
    f"""
    PREPARE {name.decode()}(bigint, bigint, uuid, text[], text[], text[], uuid[], text[]) AS
    SELECT {_HEAD}, {_MISSED if missed else "NULL, NULL"}, ({_cells_named("$4")}),
        {_BY_KEY if keys else "NULL"}, {_BY_ID_OR_CLAIM if ids else "NULL"}
    FROM admission_head h WHERE id = 1;
    """
    for (missed, keys, ids), name in READ_TURN.items()
)

# Plans are made once, while the tables may still be empty: keep them on the indexes.
SET_UP = f"""
SET lock_timeout = '500ms'; SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
SET jit = off; SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
SET enable_bitmapscan = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';

PREPARE lock_head AS {LOCK_HEAD};

{_READ_TURN}

PREPARE read_all AS
SELECT {_HEAD},
    (SELECT string_agg(body, {_BETWEEN}) FROM admission_admission WHERE {_OPEN}),
    (SELECT string_agg({_CELL}, {_BETWEEN}) FROM admission_cell
        WHERE key < '{ON_DEMAND}' AND expires_at >= h.written_at),
    NULL, NULL, NULL
FROM admission_head h WHERE id = 1;

PREPARE read_cells(text[]) AS {_cells_named("$1")};

PREPARE read_plans(json, json) AS
SELECT string_agg(body, {_BETWEEN}) FROM (
    SELECT (SELECT body FROM admission_plan WHERE idempotency_key = k ->> 1 AND tenant = k ->> 0)
    FROM json_array_elements($1) k
    UNION ALL
    SELECT (SELECT body FROM admission_plan WHERE id = i::uuid) FROM json_array_elements_text($2) i
) named;

-- $1: the plans. $2: a line for each, with its listed ids or null. $3: the items that have ended.
PREPARE write_plans(json, text, json) AS
WITH plans AS (
    INSERT INTO admission_plan (
        id, created_at, ended_at, tenant, state, is_at_risk, idempotency_key, item_ids, body
    )
    SELECT id, {_time("created_at")}, {_time("nullif(ended_at, 0)")}, tenant, state, is_at_risk, key,
        item_ids, body::text
    FROM ROWS FROM (
        json_to_recordset($1) AS (
            id uuid, created_at bigint, ended_at bigint, tenant text, state text, is_at_risk boolean,
            key text, body json
        ),
        string_to_table($2, chr(10), 'null')
    ) AS p(id, created_at, ended_at, tenant, state, is_at_risk, key, body, item_ids)
    ON CONFLICT (id) DO UPDATE SET ended_at = excluded.ended_at, state = excluded.state,
        is_at_risk = excluded.is_at_risk, item_ids = coalesce(admission_plan.item_ids, excluded.item_ids),
        body = excluded.body
)
INSERT INTO admission_planitem (plan_id, number, state, body)
SELECT plan_id, number, state, body::text
FROM json_to_recordset($3) AS i(plan_id uuid, number integer, state text, body json);

-- A changed admission is removed and added again, which costs less than finding out whether it must move.
PREPARE remove_unsettled(uuid[]) AS DELETE FROM admission_unsettled WHERE id = ANY($1);
PREPARE remove_settled(uuid[]) AS DELETE FROM admission_settled WHERE id = ANY($1);

PREPARE add_admissions(bigint, uuid[], bigint[], text[], text[], text[], text[], text[], text[], text) AS
INSERT INTO admission_admission (
    turn, id, created_at, tenant, state, idempotency_key, execution_id, user_id, claim_key, body
)
SELECT $1, unnest($2), {_time("unnest($3)")}, unnest($4), unnest($5), unnest($6), unnest($7), unnest($8),
    unnest($9), {_lines("$10")};

PREPARE add_records(
    bigint, bigint[], bigint[], uuid[], text[], text[], text[], text[], text[], bigint[], text[], text[],
    text[], bigint[], text, text, text
) AS
INSERT INTO admission_record (turn, {", ".join(PLAIN_OF_A_RECORD + DOCUMENTS_OF_A_RECORD)})
SELECT $1, unnest($2), {_time("unnest($3)")}, unnest($4), unnest($5), unnest($6), unnest($7), unnest($8),
    unnest($9), {_time("unnest($10)")}, unnest($11), unnest($12), unnest($13), unnest($14),
    {_lines("$15")}, {_lines("$16")}, {_lines("$17")};

-- $1, $2: the number of the first record among them, and the time.
PREPARE write_checks(bigint, bigint, text) AS
INSERT INTO admission_checks_loose (first_number, at, is_packed, entries)
VALUES ($1, {_time("$2")}, false, $3);

-- The expiry of all but counters is rounded up, to about a minute: while it stays, so do the indexes.
PREPARE write_cells(bigint, text[], bigint[], text[], text[], smallint[], text) AS
MERGE INTO admission_cell old USING (
    SELECT key, identity, tenant, rank, value,
        CASE WHEN key < '{ON_DEMAND}' COLLATE "C" THEN expires_at | 65535 ELSE expires_at END AS expires_at
    FROM (
        SELECT unnest($2) AS key, unnest($3) AS expires_at, unnest($4) AS identity, unnest($5) AS tenant,
            unnest($6) AS rank, string_to_table($7, chr(10)) AS value
    ) given
) new ON old.key = new.key
WHEN MATCHED THEN UPDATE
    SET turn = $1, era = $1 / {TURNS_AN_ERA}, expires_at = new.expires_at, rank = new.rank, value = new.value
WHEN NOT MATCHED THEN INSERT (key, turn, era, expires_at, identity, tenant, rank, value)
    VALUES (new.key, $1, $1 / {TURNS_AN_ERA}, new.expires_at, new.identity, new.tenant, new.rank, new.value);

PREPARE write_counted(json) AS
DELETE FROM admission_ledgersum WHERE identity IN (SELECT json_array_elements_text($1));

PREPARE write_events(json) AS
INSERT INTO audit_event (at, type, tenant, subject, data)
SELECT {_time("at")}, type, tenant, subject, data
FROM json_to_recordset($1) AS e(at bigint, type text, tenant text, subject text, data jsonb);

PREPARE write_audits(json) AS
INSERT INTO audit_auditrecord (
    at, actor_id, actor_name, action, kind, object_id, tenant, owner, reason, before, after
)
SELECT {_time("at")}, actor_id, actor_name, action, kind, object_id, tenant, owner, reason, before, after
FROM json_to_recordset($1) AS o(
    at bigint, actor_id text, actor_name text, action text, kind text, object_id text, tenant text,
    owner text, reason text, before jsonb, after jsonb
);

PREPARE write_top_ups(json) AS
INSERT INTO admission_topup (
    id, budget, identity, scope, tenant, selectors, amount, currency, at, after_number, expires_at,
    actor, reason, idempotency_key, lapsed
)
SELECT id, budget, identity, scope, tenant, selectors, amount, currency, {_time("at")}, after_number,
    {_time("expires_at")}, actor, reason, idempotency_key, lapsed
FROM json_to_recordset($1) AS t(
    id uuid, budget text, identity text, scope jsonb, tenant text, selectors jsonb, amount numeric,
    currency text, at bigint, after_number bigint, expires_at bigint, actor text, reason text,
    idempotency_key text, lapsed numeric
)
ON CONFLICT (id) DO UPDATE SET lapsed = excluded.lapsed;

PREPARE write_head(uuid, bigint, bigint, bigint, bigint, bigint) AS
UPDATE admission_head SET epoch = $1, turn = $2, number = $3, revision = $4, written_at = $5, due_at = $6
WHERE id = 1;

-- Server timeouts do not fire while a frozen client is in mid-transfer, so a waiting turn ends the holder.
PREPARE end_frozen_holder AS
SELECT pg_terminate_backend(pid) FROM pg_stat_activity holder
WHERE datname = current_database() AND application_name = '{APPLICATION_NAME}'
    AND backend_xid = (SELECT xmax FROM admission_head WHERE id = 1)
    AND xact_start < clock_timestamp() - interval '{FROZEN_AFTER_SECONDS} seconds'
    AND NOT EXISTS (
        SELECT FROM pg_stat_activity WHERE application_name = '{HEARTBEAT_NAME}' || holder.pid
            AND state_change > clock_timestamp() - interval '{FROZEN_AFTER_SECONDS} seconds'
    );
""".encode()
