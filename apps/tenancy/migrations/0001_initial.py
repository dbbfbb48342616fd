import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.CharField(max_length=16, primary_key=True, serialize=False, verbose_name="id")),
                ("name", models.TextField(blank=True, verbose_name="name")),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("planner", "Planner"),
                            ("viewer", "Viewer"),
                            ("reviewer", "Reviewer"),
                            ("owner", "Owner"),
                            ("admin", "Admin"),
                        ],
                        max_length=10,
                        verbose_name="role",
                    ),
                ),
                (
                    "tenants",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None, verbose_name="tenants"
                    ),
                ),
                (
                    "max_priority",
                    models.CharField(
                        choices=[
                            ("CRITICAL", "CRITICAL"),
                            ("HIGH", "HIGH"),
                            ("NORMAL", "NORMAL"),
                            ("LOW", "LOW"),
                            ("BACKGROUND", "BACKGROUND"),
                        ],
                        max_length=10,
                        verbose_name="highest priority",
                    ),
                ),
                (
                    "resources",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None, verbose_name="resources"
                    ),
                ),
                (
                    "capabilities",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None, verbose_name="capabilities"
                    ),
                ),
                (
                    "people",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created at"
                    ),
                ),
                ("created_by", models.TextField(verbose_name="created by")),
                ("calls_per_second", models.IntegerField(null=True)),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires at")),
                ("revoked_at", models.DateTimeField(null=True, verbose_name="revoked at")),
                ("last_used_at", models.DateTimeField(null=True, verbose_name="last used at")),
                ("replaced_by", models.CharField(blank=True, max_length=16, verbose_name="replaced by")),
                ("first_id", models.CharField(db_default="", max_length=16)),
            ],
            options={
                "verbose_name": "API key",
                "verbose_name_plural": "API keys",
                "ordering": ["-created_at", "id"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("role__in", ("planner", "viewer", "reviewer", "owner", "admin"))),
                        name="key_known_role",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("tenants", []), _negated=True), name="key_has_a_tenant"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("calls_per_second__gt", 0)), name="key_rate_above_0"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Tenant",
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
                "verbose_name": "tenant",
                "verbose_name_plural": "tenants",
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view", "change"),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"])
                        ),
                        name="tenant_known_state",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("tenant", models.TextField(db_index=True, verbose_name="tenant")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("planner", "Planner"),
                            ("viewer", "Viewer"),
                            ("reviewer", "Reviewer"),
                            ("owner", "Owner"),
                            ("admin", "Admin"),
                        ],
                        max_length=10,
                        verbose_name="role",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "member",
                "verbose_name_plural": "members",
                "ordering": ["tenant", "id"],
                "constraints": [
                    models.UniqueConstraint(fields=("user", "tenant"), name="one_role_in_a_tenant"),
                    models.CheckConstraint(
                        condition=models.Q(("role__in", ("planner", "viewer", "reviewer", "owner", "admin"))),
                        name="member_known_role",
                    ),
                ],
            },
        ),
    ]
