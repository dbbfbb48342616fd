import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="time"
                    ),
                ),
                ("type", models.TextField(verbose_name="type")),
                ("tenant", models.TextField(blank=True, db_default="", verbose_name="tenant")),
                ("subject", models.TextField(verbose_name="subject")),
                ("data", models.JSONField(default=dict, verbose_name="data")),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("number", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        db_index=True,
                        verbose_name="time",
                    ),
                ),
                ("actor_id", models.TextField(db_index=True, verbose_name="actor id")),
                ("actor_name", models.TextField(verbose_name="actor")),
                ("action", models.TextField(verbose_name="action")),
                ("kind", models.TextField(verbose_name="kind")),
                ("object_id", models.TextField(verbose_name="object")),
                ("tenant", models.TextField(blank=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("before", models.JSONField(null=True, verbose_name="before")),
                ("after", models.JSONField(null=True, verbose_name="after")),
                ("change_id", models.BigIntegerField(db_index=True, null=True, verbose_name="change")),
            ],
            options={
                "verbose_name": "audit record",
                "verbose_name_plural": "audit records",
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["object_id", "kind", "-id"], name="audit_by_object"),
                    models.Index(fields=["tenant", "-id"], name="audit_by_tenant"),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditrecord",
            trigger=pgtrigger.compiler.Trigger(
                name="never_rewritten",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'Audit records are append-only';",
                    hash="bc8088dd32d6dc9214e14398bece776fce5a14b4",
                    level="STATEMENT",
                    operation="UPDATE OR TRUNCATE",
                    pgid="pgtrigger_never_rewritten_0b730",
                    table="audit_auditrecord",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditrecord",
            trigger=pgtrigger.compiler.Trigger(
                name="only_retention_deletes",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.at > now() - interval '28 days' OR current_setting('capacity.retention', true) IS DISTINCT FROM 'on')",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="d45b1fa390fe259d88b686768307b8bb967aa928",
                    operation="DELETE",
                    pgid="pgtrigger_only_retention_deletes_0c196",
                    table="audit_auditrecord",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["tenant", "id"], name="event_by_tenant"),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.CheckConstraint(condition=models.Q(("id", 1)), name="audit_one_revision"),
        ),
    ]
