"""The SQL of a turn, prepared once on the runner's connection. It holds no rule about any limit."""

from apps.admission.models import TURNS_AN_ERA
from apps.kernel.model.counters import ON_DEMAND

APPLICATION_NAME = "capacity-turn"
HEARTBEAT_NAME = "capacity-heartbeat-"
FROZEN_AFTER_SECONDS = 5
CLAIMS = ""
"""In place of a tenant: the key is a claim's."""

LOCK = (b"BEGIN ISOLATION LEVEL READ COMMITTED", b"EXECUTE lock_head")

_OPEN = "state IN ('QUEUED', 'OFFERED', 'ADMITTED')"
_UNSETTLED = "state IN ('QUEUED', 'OFFERED', 'ADMITTED', 'UNKNOWN', 'LEASE_EXPIRED')"
"""The bounds of the partition `admission_unsettled`."""
_BETWEEN = "',' || chr(10)"
"""A line for each row, so that one that is no JSON can be told from the rest."""
_CELL = "'[' || to_json(key) || ',' || expires_at || ',' || value || ']'"


def _time(milliseconds: str) -> str:
    return f"timestamptz 'epoch' + {milliseconds} * interval '1 millisecond'"


def _ms(time: str) -> str:
    return f"floor(extract(epoch FROM {time}) * 1000)::bigint"


def _cells_named(keys: str) -> str:
    cell = f"SELECT {_CELL} FROM admission_cell WHERE key = k"
    return f"SELECT string_agg(({cell}), {_BETWEEN}) FROM json_array_elements_text({keys}) k"


def _put(table: str, which: str, created_at: str) -> str:
    return f"""
    INSERT INTO {table} AS old (
        id, created_at, turn, tenant, state, idempotency_key, execution_id, user_id, claim_key, body
    )
    SELECT id, {created_at}, $1, tenant, state, key, execution, user_id, claim, body FROM given WHERE {which}
    ON CONFLICT (id) DO UPDATE
    SET turn = excluded.turn, state = excluded.state, claim_key = excluded.claim_key, body = excluded.body,
        user_id = excluded.user_id, created_at = least(old.created_at, excluded.created_at)
    """


_AS_FIRST_STORED = "least(created_at, (SELECT created_at FROM admission_unsettled WHERE id = given.id))"


_HEAD = f"""
    h.epoch::text, h.turn, h.number, h.revision, h.written_at, h.due_at,
    (SELECT number FROM audit_revision WHERE id = 1),
    {_ms("clock_timestamp()")}, {_ms("pg_postmaster_start_time()")}
"""

# Plans are made once, while the tables may still be empty: keep them on the indexes.
SET_UP = f"""
SET lock_timeout = '500ms'; SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
SET jit = off; SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
SET enable_bitmapscan = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';

PREPARE lock_head AS SELECT FROM admission_head WHERE id = 1 FOR UPDATE;

-- $1, $2: the last turn that this process knows of, and its time. $3: the most missed turns to read.
-- $4, $5, $6: the idempotency keys, ids and counters that the commands name.
PREPARE read_turn(bigint, bigint, bigint, json, json, json) AS
SELECT {_HEAD},
    CASE WHEN h.turn - $1 BETWEEN 1 AND $3 THEN (
        SELECT string_agg(body, {_BETWEEN}) FROM admission_admission
        WHERE turn > $1 AND ({_OPEN} OR created_at <= {_time("$2")})
    ) END,
    concat_ws({_BETWEEN}, CASE WHEN h.turn - $1 BETWEEN 1 AND $3 THEN (
        SELECT string_agg({_CELL}, {_BETWEEN}) FROM admission_cell
        WHERE era >= $1 / {TURNS_AN_ERA} AND turn > $1
    ) END, ({_cells_named("$6")})),
    (
        SELECT string_agg(body, {_BETWEEN}) FROM (
            SELECT CASE WHEN k ->> 0 = '{CLAIMS}'
                THEN (SELECT body FROM admission_admission WHERE claim_key = k ->> 1 LIMIT 1)
                ELSE (
                    -- Worded so that no plan can take the index by tenant instead.
                    SELECT body FROM admission_admission
                    WHERE idempotency_key = k ->> 1 AND tenant || '' = k ->> 0 LIMIT 1
                )
            END
            FROM json_array_elements($4) k
            UNION ALL
            SELECT (SELECT body FROM admission_admission WHERE id = i::uuid LIMIT 1)
            FROM json_array_elements_text($5) i
        ) named
    )
FROM admission_head h WHERE id = 1;

PREPARE read_all AS
SELECT {_HEAD},
    (SELECT string_agg(body, {_BETWEEN}) FROM admission_admission WHERE {_OPEN}),
    (SELECT string_agg({_CELL}, {_BETWEEN}) FROM admission_cell
        WHERE key < '{ON_DEMAND}' AND expires_at >= h.written_at),
    NULL
FROM admission_head h WHERE id = 1;

PREPARE read_cells(json) AS {_cells_named("$1")};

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

-- $1, $2: the turn and its time. $3, $4: the admissions, and a line with the body of each. $5: the records.
-- No row is left created after its turn, even if the clock went back: read_turn would take it for one that
-- the reader never knew, and not tell of its end.
PREPARE write_admissions(bigint, bigint, json, text, json) AS
WITH given AS (
    SELECT id, {_time("least(created_at, $2)")} AS created_at, tenant, state, key, execution, user_id, claim,
        body, {_UNSETTLED} AS is_unsettled
    FROM ROWS FROM (
        json_to_recordset($3) AS (
            id uuid, created_at bigint, tenant text, state text, key text, execution text, user_id text,
            claim text
        ),
        string_to_table($4, chr(10))
    ) AS a(id, created_at, tenant, state, key, execution, user_id, claim, body)
), unsettled AS ({_put("admission_unsettled", "is_unsettled", "created_at")}
), settled AS ({_put("admission_settled", "NOT is_unsettled", _AS_FIRST_STORED)}
), no_longer_unsettled AS (
    DELETE FROM admission_unsettled WHERE id = ANY(ARRAY(SELECT id FROM given WHERE NOT is_unsettled))
), asked_again AS (
    DELETE FROM admission_settled WHERE id = ANY(ARRAY(SELECT id FROM given WHERE is_unsettled))
)
INSERT INTO admission_record (
    number, turn, at, charged_at, requests, admission_id, tenant, action, state, actor, reason,
    user_id, agent_id, capability, detail, charges, unconfirmed
)
SELECT number, $1, {_time("at")}, {_time("charged_at")}, requests, admission_id, tenant, action, state,
    actor, reason, user_id, agent_id, capability, detail::text, charges::text, unconfirmed::text
FROM json_to_recordset($5) AS r(
    number bigint, at bigint, charged_at bigint, requests bigint, admission_id uuid, tenant text,
    action text, state text, actor text, reason text, user_id text, agent_id text, capability text,
    detail json, charges json, unconfirmed json
);

-- $1, $2: the number of the first record among them, and the time.
PREPARE write_checks(bigint, bigint, text) AS
INSERT INTO admission_checks_loose (first_number, at, is_packed, entries)
VALUES ($1, {_time("$2")}, false, $3);

-- $1: the turn. $2, $3: the cells, and a line with the value of each.
-- The expiry of all but counters is rounded up, to about a minute: while it stays, so do the indexes.
PREPARE write_cells(bigint, json, text) AS
INSERT INTO admission_cell (key, turn, era, expires_at, identity, tenant, rank, value)
SELECT key, $1, $1 / {TURNS_AN_ERA}, CASE WHEN key < '{ON_DEMAND}' COLLATE "C" THEN expires_at | 65535
    ELSE expires_at END, identity, tenant, rank, value
FROM ROWS FROM (
    json_to_recordset($2) AS (key text, expires_at bigint, identity text, tenant text, rank smallint),
    string_to_table($3, chr(10))
) AS c(key, expires_at, identity, tenant, rank, value)
ON CONFLICT (key) DO UPDATE
SET turn = excluded.turn, era = excluded.era, expires_at = excluded.expires_at, rank = excluded.rank,
    value = excluded.value;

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
