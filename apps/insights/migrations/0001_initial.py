import django.contrib.postgres.fields
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="PlanCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tenant",
                        "name",
                        "kind",
                        "reason",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("tenant", models.TextField(db_collation="C")),
                ("name", models.TextField(db_collation="C")),
                ("kind", models.TextField(db_collation="C")),
                ("reason", models.TextField(db_collation="C")),
                ("amount", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SimulatedTenant",
            fields=[
                ("tenant", models.TextField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="TotalSpend",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "grain",
                        "starts_at",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("grain", models.TextField(db_collation="C")),
                ("starts_at", models.DateTimeField()),
                ("digest", models.UUIDField()),
                ("currency", models.TextField(db_collation="C")),
                ("source", models.TextField(db_collation="C")),
                ("requests", models.DecimalField(decimal_places=0, max_digits=38)),
                ("quantity", models.DecimalField(decimal_places=0, max_digits=38)),
                ("input_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("output_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("cached_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("money", models.DecimalField(decimal_places=0, max_digits=38)),
                ("estimated", models.DecimalField(decimal_places=0, max_digits=38)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Waiter",
            fields=[
                ("admission_id", models.UUIDField(primary_key=True, serialize=False)),
                ("receipt", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="WhatIf",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("actor_id", models.TextField(db_index=True)),
                (
                    "tenants",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("touched_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("PENDING", "Pending"),
                            ("RUNNING", "Running"),
                            ("DONE", "Done"),
                            ("FAILED", "Failed"),
                        ],
                        default="PENDING",
                    ),
                ),
                ("attempts", models.SmallIntegerField(default=0)),
                ("progress", models.FloatField(default=0)),
                ("question", models.JSONField()),
                ("answer", models.JSONField(null=True)),
                ("failure", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="BandChange",
            fields=[
                ("event_id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("resource", models.TextField(db_collation="C")),
                ("at", models.DateTimeField()),
                ("band", models.TextField(db_collation="C")),
                ("previous", models.TextField(db_collation="C")),
            ],
            options={
                "indexes": [models.Index(fields=["resource", "at"], name="band_by_resource")],
            },
        ),
        migrations.CreateModel(
            name="CallerSpend",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "grain",
                        "starts_at",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("grain", models.TextField(db_collation="C")),
                ("starts_at", models.DateTimeField()),
                ("digest", models.UUIDField()),
                ("currency", models.TextField(db_collation="C")),
                ("source", models.TextField(db_collation="C")),
                ("requests", models.DecimalField(decimal_places=0, max_digits=38)),
                ("quantity", models.DecimalField(decimal_places=0, max_digits=38)),
                ("input_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("output_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("cached_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("money", models.DecimalField(decimal_places=0, max_digits=38)),
                ("estimated", models.DecimalField(decimal_places=0, max_digits=38)),
                ("tenant", models.TextField(db_collation="C")),
                ("capability", models.TextField(db_collation="C")),
                ("resource", models.TextField(db_collation="C")),
                ("has_execution", models.BooleanField()),
                ("user", models.TextField(db_collation="C")),
                ("agent", models.TextField(db_collation="C")),
                ("workflow", models.TextField(db_collation="C")),
            ],
            options={
                "abstract": False,
                "indexes": [
                    models.Index(fields=["tenant", "grain", "starts_at"], name="callerspend_by_tenant"),
                    models.Index(fields=["resource", "grain", "starts_at"], name="callerspend_by_resource"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Flow",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "grain",
                        "starts_at",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("grain", models.TextField(db_collation="C")),
                ("starts_at", models.DateTimeField()),
                ("digest", models.UUIDField()),
                ("tenant", models.TextField(db_collation="C")),
                ("priority", models.TextField(db_collation="C")),
                ("capability", models.TextField(db_collation="C")),
                (
                    "resources",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(db_collation="C"), size=None
                    ),
                ),
                ("reason", models.TextField(db_collation="C")),
                ("point", models.TextField(db_collation="C")),
                ("limit", models.TextField(db_collation="C")),
                ("waited_up_to_ms", models.BigIntegerField()),
                ("admitted", models.BigIntegerField()),
                ("reduced", models.BigIntegerField()),
                ("deferred", models.BigIntegerField()),
                ("refused", models.BigIntegerField()),
                ("expired", models.BigIntegerField()),
                ("cancelled", models.BigIntegerField()),
                ("waiting", models.BigIntegerField()),
                ("wait_ms", models.DecimalField(decimal_places=0, max_digits=38)),
                ("finished", models.BigIntegerField()),
                ("good", models.BigIntegerField()),
            ],
            options={
                "indexes": [models.Index(fields=["tenant", "grain", "starts_at"], name="flow_by_tenant")],
            },
        ),
        migrations.CreateModel(
            name="Load",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "grain",
                        "starts_at",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("grain", models.TextField(db_collation="C")),
                ("starts_at", models.DateTimeField()),
                ("digest", models.UUIDField()),
                ("tenant", models.TextField(db_collation="C")),
                ("resource", models.TextField(db_collation="C")),
                ("asked", models.DecimalField(decimal_places=0, max_digits=38)),
                ("finished", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("timed_out", models.BigIntegerField()),
                ("served", models.DecimalField(decimal_places=0, max_digits=38)),
                ("slot_ms", models.DecimalField(decimal_places=0, max_digits=38)),
                ("good", models.DecimalField(decimal_places=0, max_digits=38)),
                ("good_slot_ms", models.DecimalField(decimal_places=0, max_digits=38)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "grain", "starts_at"], name="load_by_tenant"),
                    models.Index(fields=["resource", "grain", "starts_at"], name="load_by_resource"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Progress",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("record_number", models.BigIntegerField(default=0)),
                ("event_id", models.BigIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="insights_one_progress")
                ],
            },
        ),
        migrations.CreateModel(
            name="ServiceSpend",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "grain",
                        "starts_at",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("grain", models.TextField(db_collation="C")),
                ("starts_at", models.DateTimeField()),
                ("digest", models.UUIDField()),
                ("currency", models.TextField(db_collation="C")),
                ("source", models.TextField(db_collation="C")),
                ("requests", models.DecimalField(decimal_places=0, max_digits=38)),
                ("quantity", models.DecimalField(decimal_places=0, max_digits=38)),
                ("input_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("output_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("cached_tokens", models.DecimalField(decimal_places=0, max_digits=38)),
                ("money", models.DecimalField(decimal_places=0, max_digits=38)),
                ("estimated", models.DecimalField(decimal_places=0, max_digits=38)),
                ("tenant", models.TextField(db_collation="C")),
                ("capability", models.TextField(db_collation="C")),
                ("resource", models.TextField(db_collation="C")),
                ("has_execution", models.BooleanField()),
            ],
            options={
                "abstract": False,
                "indexes": [
                    models.Index(fields=["tenant", "grain", "starts_at"], name="servicespend_by_tenant"),
                    models.Index(fields=["resource", "grain", "starts_at"], name="servicespend_by_resource"),
                ],
            },
        ),
    ]
