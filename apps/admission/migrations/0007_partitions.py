"""Admissions and records are copied into partitioned tables: see `storage.partitions` for the layout.

Their indexes are made again, from their own definitions, once the rows are in.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

import pgtrigger.compiler
import pgtrigger.migrations
from django.contrib.postgres.indexes import BrinIndex
from django.db import migrations, models

from apps.audit import progress

_AT_ONCE = 20_000
_NEW_SPAN, _OLD_SPAN = timedelta(days=8), timedelta(days=101)
"""A quarter of the time for which a new installation keeps its detail, and of that for an existing one."""
_OLDEST = timedelta(days=3700)

_INDEXES = """
SELECT pg_get_indexdef(indexrelid) FROM pg_index
WHERE indrelid IN ('admission_admission'::regclass, 'admission_record'::regclass) AND NOT indisunique
"""
_TABLES = """
ALTER TABLE admission_admission RENAME TO old_admission;
CREATE TABLE admission_admission (LIKE old_admission INCLUDING DEFAULTS) PARTITION BY LIST (state);
CREATE TABLE admission_unsettled PARTITION OF admission_admission
    FOR VALUES IN ('QUEUED', 'OFFERED', 'ADMITTED', 'UNKNOWN', 'LEASE_EXPIRED');
CREATE TABLE admission_settled PARTITION OF admission_admission DEFAULT PARTITION BY RANGE (id);
CREATE TABLE admission_settled_strays PARTITION OF admission_settled DEFAULT;

ALTER TABLE admission_record RENAME TO old_record;
CREATE TABLE admission_record (LIKE old_record INCLUDING DEFAULTS) PARTITION BY LIST (tier);
CREATE TABLE admission_steps PARTITION OF admission_record FOR VALUES IN (0) PARTITION BY RANGE (at);
CREATE TABLE admission_steps_strays PARTITION OF admission_steps (PRIMARY KEY (number)) DEFAULT;
CREATE TABLE admission_lines PARTITION OF admission_record FOR VALUES IN (1) PARTITION BY RANGE (at);
CREATE TABLE admission_lines_strays PARTITION OF admission_lines (PRIMARY KEY (number)) DEFAULT;
CREATE TABLE admission_held PARTITION OF admission_record (PRIMARY KEY (number)) FOR VALUES IN (2);

ALTER TABLE admission_checks RENAME TO old_checks;
CREATE TABLE admission_checks (LIKE old_checks) PARTITION BY LIST (is_packed);
CREATE TABLE admission_checks_loose PARTITION OF admission_checks (PRIMARY KEY (first_number))
    FOR VALUES IN (false) WITH (toast_tuple_target = 8160);
CREATE TABLE admission_packs PARTITION OF admission_checks FOR VALUES IN (true) PARTITION BY RANGE (at);
CREATE TABLE admission_packs_strays PARTITION OF admission_packs (PRIMARY KEY (first_number)) DEFAULT;
ALTER TABLE admission_checks_loose ALTER entries SET STORAGE EXTERNAL;
"""
_ADMISSIONS = """
INSERT INTO admission_admission (
    id, created_at, turn, tenant, state, idempotency_key, execution_id, claim_key, body, user_id
)
SELECT id, created_at, turn, tenant, state, idempotency_key, execution_id, claim_key, body, body::json ->> 9
FROM old_admission WHERE {} ORDER BY id LIMIT {} RETURNING id
"""
_RECORD = """
number, turn, at, charged_at, requests, admission_id, tenant, action, state, actor, reason, user_id, agent_id,
capability, detail, charges, unconfirmed
"""
_RECORDS = f"""
INSERT INTO admission_record ({_RECORD}, tier)
SELECT {_RECORD}, CASE WHEN admission_id IS NULL THEN 2 ELSE 0 END
FROM old_record WHERE {{}} ORDER BY number LIMIT {{}} RETURNING number
"""
_OWN_INDEXES = """
CREATE INDEX unsettled_by_state ON admission_unsettled (state, id) WHERE state <> 'ADMITTED';
CREATE INDEX admission_by_state ON admission_settled (state, id) WHERE state <> 'COMPLETED';
ALTER TABLE admission_unsettled ADD PRIMARY KEY (id);
ALTER TABLE admission_settled ADD PRIMARY KEY (id);
CREATE UNIQUE INDEX admission_key_once ON admission_unsettled (idempotency_key, tenant)
    WHERE idempotency_key IS NOT NULL;
CREATE INDEX admission_by_key ON admission_settled USING hash (idempotency_key);
CREATE INDEX admission_by_tenant ON admission_settled (tenant, id);
CREATE INDEX admission_by_user ON admission_settled (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX line_by_tenant ON admission_lines (tenant);
CREATE INDEX line_by_user ON admission_lines (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX line_by_execution ON admission_lines (execution_id) WHERE execution_id IS NOT NULL;
"""


def partition(apps: Any, schema_editor: Any) -> None:
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "UPDATE admission_head SET keeps_all_detail = turn > 0 OR EXISTS (SELECT FROM auth_user)"
            " RETURNING keeps_all_detail, (SELECT min(at) FROM admission_record WHERE admission_id IS NOT NULL)"
        )
        is_existing, oldest = cursor.fetchone()
        cursor.execute(_INDEXES)
        indexes = [definition for (definition,) in cursor]
        cursor.execute(_TABLES)
        _add_spans(cursor, oldest, _OLD_SPAN if is_existing else _NEW_SPAN)
        _copy(cursor, "admissions", "old_admission", "id", _ADMISSIONS)
        _copy(cursor, "records", "old_record", "number", _RECORDS)
        cursor.execute("DROP TABLE old_admission, old_record, old_checks")
        progress.begin("Indexing admissions and records", len(indexes) + 1)
        for statement in (*indexes, _OWN_INDEXES):
            cursor.execute(statement)
            progress.advance(1)
        progress.begin("Migrating")
        cursor.execute("ANALYZE admission_admission, admission_record")


def _add_spans(cursor: Any, oldest: datetime | None, length: timedelta) -> None:
    now = datetime.now(UTC)
    start = max(now - _OLDEST, min(oldest or now, now)).replace(hour=0, minute=0, second=0, microsecond=0)
    while start <= now + timedelta(days=7):
        edges = (start, start + length)
        times = [each.isoformat() for each in edges]
        ids = [f"{int(each.timestamp()) * 1000:012x}".ljust(32, "0") for each in edges]
        for parent, key, (low, high) in (
            ("admission_settled", "", ids),
            ("admission_steps", "(PRIMARY KEY (number))", times),
            ("admission_packs", "(PRIMARY KEY (first_number))", times),
        ):
            cursor.execute(
                f"CREATE TABLE {parent}_{edges[0]:%Y%m%d}_{edges[1]:%Y%m%d} PARTITION OF {parent} {key}"
                f" FOR VALUES FROM ('{low}') TO ('{high}')"
            )
        start += length


def _copy(cursor: Any, what: str, table: str, key: str, statement: str) -> None:
    cursor.execute(f"SELECT count(*) FROM {table}")
    progress.begin(f"Partitioning {what}", cursor.fetchone()[0])
    rest = "true"
    while True:
        cursor.execute(statement.format(rest, _AT_ONCE))
        if not (keys := cursor.fetchall()):
            return
        rest = f"{key} > '{max(keys)[0]}'"
        progress.advance(len(keys))


class Migration(migrations.Migration):
    dependencies = [("admission", "0006_checkpoints_and_erasure"), ("auth", "0001_initial")]

    operations = [
        migrations.AddField("head", "keeps_all_detail", models.BooleanField(default=False)),
        migrations.AddField("admission", "user_id", models.TextField(db_collation="C", null=True)),
        migrations.AddField("record", "tier", models.SmallIntegerField(db_default=0)),
        migrations.AddField("record", "execution_id", models.TextField(db_collation="C", null=True)),
        migrations.AlterField("record", "turn", models.BigIntegerField(null=True)),
        migrations.RemoveIndex("admission", "admission_by_tenant"),
        migrations.RemoveIndex("admission", "admission_by_state"),
        migrations.RemoveIndex("record", "record_by_time"),
        migrations.RemoveIndex("record", "record_by_charge"),
        migrations.RemoveConstraint("admission", "admission_key_once"),
        migrations.CreateModel(
            name="Checks",
            fields=[
                ("first_number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("is_packed", models.BooleanField()),
                ("entries", models.TextField()),
            ],
        ),
        pgtrigger.migrations.RemoveTrigger("record", "never_rewritten"),
        pgtrigger.migrations.RemoveTrigger("record", "only_retention_deletes"),
        migrations.RunPython(partition),
        migrations.AddIndex(
            "record", BrinIndex(name="record_by_time", fields=["at", "charged_at"], autosummarize=True)
        ),
        # Django made a second index on each key, for LIKE. In the C collation the first serves.
        migrations.RunSQL(
            "DROP INDEX admission_cell_key_bf7677aa_like, admission_checkedsum_key_98d40b2e_like"
        ),
        # A long cell is rewritten at every turn, and not worth compressing.
        migrations.RunSQL("ALTER TABLE admission_cell SET (fillfactor = 70, toast_tuple_target = 8160)"),
        pgtrigger.migrations.AddTrigger(
            model_name="record",
            trigger=pgtrigger.compiler.Trigger(
                name="never_rewritten",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF TG_OP = 'UPDATE' AND current_setting('capacity.erasure', true) = 'on' THEN RETURN NULL; END IF; RAISE EXCEPTION 'Records are append-only';",
                    hash="df10a81e5ee3b1cc2d63b6c9b1d7cd64df38e658",
                    level="STATEMENT",
                    operation="UPDATE OR TRUNCATE",
                    pgid="pgtrigger_never_rewritten_b5660",
                    table="admission_record",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="record",
            trigger=pgtrigger.compiler.Trigger(
                name="only_ids_are_erased",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (to_jsonb(OLD) - 'user_id' - 'detail' <> to_jsonb(NEW) - 'user_id' - 'detail')",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="c5cee93f0339e69003361f0f0f697028e328bdb6",
                    operation="UPDATE",
                    pgid="pgtrigger_only_ids_are_erased_ae92c",
                    table="admission_record",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="record",
            trigger=pgtrigger.compiler.Trigger(
                name="only_retention_deletes",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.at > now() - interval '28 days' OR current_setting('capacity.retention', true) IS DISTINCT FROM 'on')",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="32b4f93f12bbb23e672c94eef5769d6947be6c4c",
                    operation="DELETE",
                    pgid="pgtrigger_only_retention_deletes_4fcad",
                    table="admission_record",
                    when="BEFORE",
                ),
            ),
        ),
    ]
