import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
                ("resource", models.TextField(blank=True, db_index=True, verbose_name="resource")),
                ("capability", models.TextField(blank=True, verbose_name="capability")),
                ("period", models.TextField(blank=True, verbose_name="period")),
                ("enforcement", models.TextField(verbose_name="enforcement")),
                ("currency", models.TextField(verbose_name="currency")),
            ],
            options={
                "verbose_name": "budget",
                "verbose_name_plural": "budgets",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="budget_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Capability",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
            ],
            options={
                "verbose_name": "capability",
                "verbose_name_plural": "capabilities",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="capability_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("PENDING", "Waiting for approval"),
                            ("APPLIED", "Applied"),
                            ("REJECTED", "Rejected"),
                            ("WITHDRAWN", "Withdrawn"),
                        ],
                        db_index=True,
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("author_id", models.TextField()),
                ("author_name", models.TextField(verbose_name="author")),
                (
                    "author_people",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="proposed at"
                    ),
                ),
                ("decided_by", models.TextField(blank=True, verbose_name="decided by")),
                ("decision_reason", models.TextField(blank=True, verbose_name="reason for the decision")),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided at")),
                ("revision", models.BigIntegerField(null=True, unique=True, verbose_name="revision")),
                (
                    "reverts",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rollbacks",
                        to="configuration.change",
                        verbose_name="rolls back",
                    ),
                ),
            ],
            options={
                "verbose_name": "change",
                "verbose_name_plural": "changes",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="ChangeItem",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("kind", models.TextField(verbose_name="kind")),
                ("object_id", models.TextField(verbose_name="object")),
                ("tenant", models.TextField(blank=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("before", models.JSONField(null=True, verbose_name="before")),
                ("after", models.JSONField(verbose_name="after")),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="configuration.change",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Classification",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
            ],
            options={
                "verbose_name": "classification",
                "verbose_name_plural": "classifications",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="classification_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Owner",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
            ],
            options={
                "verbose_name": "owner",
                "verbose_name_plural": "owners",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="owner_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
                ("strategy", models.TextField(verbose_name="strategy")),
            ],
            options={
                "verbose_name": "pool",
                "verbose_name_plural": "pools",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="pool_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Quota",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
                ("resource", models.TextField(blank=True, db_index=True, verbose_name="resource")),
                ("capability", models.TextField(blank=True, verbose_name="capability")),
                ("period", models.TextField(blank=True, verbose_name="period")),
                ("enforcement", models.TextField(verbose_name="enforcement")),
                ("unit", models.TextField(verbose_name="unit")),
            ],
            options={
                "verbose_name": "quota",
                "verbose_name_plural": "quotas",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="quota_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RaiseRequest",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("OPEN", "Open"),
                            ("GRANTED", "Granted"),
                            ("DECLINED", "Declined"),
                            ("WITHDRAWN", "Withdrawn"),
                        ],
                        default="OPEN",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("tenant", models.TextField(db_index=True, verbose_name="tenant")),
                ("kind", models.TextField(verbose_name="kind")),
                ("object_id", models.TextField(verbose_name="object")),
                ("field", models.TextField(verbose_name="field")),
                ("value", models.TextField(blank=True, verbose_name="for")),
                ("limit", models.TextField(verbose_name="limit")),
                ("until", models.DateTimeField(null=True, verbose_name="until")),
                ("reason", models.TextField(verbose_name="reason")),
                ("requester_id", models.TextField()),
                ("requester_name", models.TextField(verbose_name="requested by")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="requested at"
                    ),
                ),
                ("answered_by", models.TextField(blank=True, verbose_name="answered by")),
                ("answer", models.TextField(blank=True, verbose_name="answer")),
                ("answered_at", models.DateTimeField(null=True, verbose_name="answered at")),
                (
                    "change",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="configuration.change",
                        verbose_name="change",
                    ),
                ),
            ],
            options={
                "verbose_name": "raise request",
                "verbose_name_plural": "raise requests",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Resource",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
                ("type", models.TextField(verbose_name="type")),
                ("tenant_scope", models.TextField(verbose_name="scope")),
                ("enforcement", models.TextField(verbose_name="enforcement")),
            ],
            options={
                "verbose_name": "resource",
                "verbose_name_plural": "resources",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="resource_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Settings",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
            ],
            options={
                "verbose_name": "settings",
                "verbose_name_plural": "settings",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="settings_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SheddingPolicy",
            fields=[
                (
                    "id",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="id"),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("VALIDATED", "Validated"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                            ("RETIRED", "Retired"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("revision", models.BigIntegerField(db_index=True, verbose_name="revision")),
                ("tenant", models.TextField(blank=True, db_index=True, verbose_name="tenant")),
                ("owner", models.TextField(blank=True, verbose_name="owner")),
                ("classification", models.TextField(blank=True, verbose_name="classification")),
                ("data", models.JSONField()),
                ("raises", models.JSONField(default=list)),
                ("applied", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(verbose_name="changed at")),
                ("updated_by", models.TextField(verbose_name="changed by")),
            ],
            options={
                "verbose_name": "shedding policy",
                "verbose_name_plural": "shedding policies",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="sheddingpolicy_known_state",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="change",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("revision__isnull", False), ("status", "APPLIED")),
                    models.Q(models.Q(("status", "APPLIED"), _negated=True), ("revision", None)),
                    _connector="OR",
                ),
                name="applied_change_has_a_revision",
            ),
        ),
        migrations.AddIndex(
            model_name="changeitem",
            index=models.Index(fields=["object_id", "kind"], name="change_item_by_object"),
        ),
        migrations.AddConstraint(
            model_name="raiserequest",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "OPEN")),
                fields=("tenant", "kind", "object_id", "field", "value"),
                name="one_open_request_for_a_limit",
            ),
        ),
    ]
