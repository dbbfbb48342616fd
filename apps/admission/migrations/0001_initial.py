import uuid

import django.contrib.postgres.indexes
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cell",
            fields=[
                ("key", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("turn", models.BigIntegerField()),
                ("era", models.BigIntegerField(db_index=True)),
                ("expires_at", models.BigIntegerField()),
                ("value", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="LedgerSum",
            fields=[
                ("identity", models.TextField(primary_key=True, serialize=False)),
                ("starts_at", models.BigIntegerField()),
                ("through_number", models.BigIntegerField()),
                ("totals", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Admission",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(verbose_name="asked at")),
                ("turn", models.BigIntegerField(db_index=True)),
                ("tenant", models.TextField(db_collation="C", verbose_name="tenant")),
                ("state", models.TextField(db_collation="C", verbose_name="state")),
                (
                    "idempotency_key",
                    models.TextField(db_collation="C", null=True, verbose_name="idempotency key"),
                ),
                ("execution_id", models.TextField(db_collation="C", null=True, verbose_name="execution")),
                ("claim_key", models.TextField(db_collation="C", null=True)),
                ("body", models.TextField()),
            ],
            options={
                "verbose_name": "admission",
                "verbose_name_plural": "admissions",
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="admission_by_tenant"),
                    models.Index(
                        condition=models.Q(("state", "COMPLETED"), _negated=True),
                        fields=["state", "id"],
                        name="admission_by_state",
                    ),
                    models.Index(
                        condition=models.Q(("execution_id__isnull", False)),
                        fields=["execution_id"],
                        name="admission_by_execution",
                    ),
                    models.Index(
                        condition=models.Q(("claim_key__isnull", False)),
                        fields=["claim_key"],
                        name="admission_by_claim",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("idempotency_key__isnull", False)),
                        fields=("idempotency_key", "tenant"),
                        name="admission_key_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("epoch", models.UUIDField(default=uuid.uuid4)),
                ("turn", models.BigIntegerField(default=0)),
                ("number", models.BigIntegerField(default=0)),
                ("revision", models.BigIntegerField(default=-1)),
                ("written_at", models.BigIntegerField(default=0)),
                ("due_at", models.BigIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="admission_one_head")
                ],
            },
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(verbose_name="asked at")),
                ("ended_at", models.DateTimeField(null=True)),
                ("tenant", models.TextField(db_collation="C", verbose_name="tenant")),
                ("state", models.TextField(db_collation="C", verbose_name="state")),
                ("is_at_risk", models.BooleanField()),
                (
                    "idempotency_key",
                    models.TextField(db_collation="C", null=True, verbose_name="idempotency key"),
                ),
                ("item_ids", models.TextField(null=True)),
                ("body", models.TextField()),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="plan_by_tenant"),
                    models.Index(fields=["state", "id"], name="plan_by_state"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("idempotency_key__isnull", False)),
                        fields=("idempotency_key", "tenant"),
                        name="plan_key_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="PlanItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "plan_id", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("plan_id", models.UUIDField()),
                ("number", models.IntegerField()),
                ("state", models.TextField(db_collation="C")),
                ("body", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "COMPLETED"), _negated=True),
                        fields=["plan_id", "state", "number"],
                        name="plan_item_by_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Record",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("turn", models.BigIntegerField()),
                ("at", models.DateTimeField(verbose_name="time")),
                ("charged_at", models.DateTimeField(null=True)),
                ("requests", models.BigIntegerField(null=True)),
                ("admission_id", models.UUIDField(db_index=True, null=True)),
                ("tenant", models.TextField(verbose_name="tenant")),
                ("action", models.TextField(verbose_name="action")),
                ("state", models.TextField(verbose_name="state")),
                ("actor", models.TextField(verbose_name="actor")),
                ("reason", models.TextField(null=True, verbose_name="reason")),
                ("user_id", models.TextField(null=True)),
                ("agent_id", models.TextField(null=True)),
                ("capability", models.TextField(null=True)),
                ("detail", models.TextField(null=True)),
                ("charges", models.TextField(null=True)),
            ],
            options={
                "ordering": ["number"],
                "indexes": [
                    django.contrib.postgres.indexes.BrinIndex(
                        autosummarize=True, fields=["at"], name="record_by_time"
                    ),
                    django.contrib.postgres.indexes.BrinIndex(
                        autosummarize=True, fields=["charged_at"], name="record_by_charge"
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="record",
            trigger=pgtrigger.compiler.Trigger(
                name="never_rewritten",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'Records are append-only';",
                    hash="d3d0b9ed3cef0282abe4d155f1e5b1c50f258a42",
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
