"""The turn's tables. Only `store.py` and an erasure write them, and only retention deletes from them.

They have no foreign keys to the configuration, so that an edit never stalls a turn. Admissions, records and
checks are partitioned: `storage.partitions` has their layout, and the indexes that only some parts have.
"""

import uuid

import msgspec
from django.contrib.postgres.indexes import BrinIndex
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.audit.triggers import append_only
from apps.configuration.models import Budget
from apps.kernel.model import admission as kernel
from apps.kernel.model import top_ups
from apps.kernel.model.periods import to_ms
from apps.kernel.model.plans import StoredPlan
from apps.tenancy.actor import Actor, Role

TURNS_AN_ERA = 16


class Head(models.Model):
    """One row. Whoever holds its lock is taking a turn. Times are milliseconds since 1970."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    epoch = models.UUIDField(default=uuid.uuid4)
    """A process that sees another epoch drops all that it remembers."""
    turn = models.BigIntegerField(default=0)
    number = models.BigIntegerField(default=0)
    """Of the last record."""
    revision = models.BigIntegerField(default=-1)
    written_at = models.BigIntegerField(default=0)
    due_at = models.BigIntegerField(default=0)
    """When time alone next calls for a turn."""
    keeps_all_detail = models.BooleanField(default=False)
    """An installation from before detail had a term of its own keeps it for all of the retention."""

    class Meta:
        constraints = [models.CheckConstraint(name="admission_one_head", condition=models.Q(id=1))]


class Admission(models.Model):
    """`body` is the whole admission; the other columns are for finding it. Ids sort by time of creation."""

    id = models.UUIDField(primary_key=True)
    created_at = models.DateTimeField(_("asked at"))
    turn = models.BigIntegerField(db_index=True)
    tenant = models.TextField(_("tenant"), db_collation="C")
    state = models.TextField(_("state"), db_collation="C")
    idempotency_key = models.TextField(_("idempotency key"), null=True, db_collation="C")
    execution_id = models.TextField(_("execution"), null=True, db_collation="C")
    user_id = models.TextField(null=True, db_collation="C")
    claim_key = models.TextField(null=True, db_collation="C")
    body = models.TextField()

    class Meta:
        verbose_name = _("admission")
        verbose_name_plural = _("admissions")
        ordering = ["-id"]
        indexes = [
            models.Index(
                name="admission_by_execution",
                fields=["execution_id"],
                condition=models.Q(execution_id__isnull=False),
            ),
            models.Index(
                name="admission_by_claim", fields=["claim_key"], condition=models.Q(claim_key__isnull=False)
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)

    def decoded(self) -> kernel.Admission:
        return msgspec.json.decode(self.body, type=kernel.Admission)


class Record(models.Model):
    """One step of one admission: its audit entry, and a ledger line if it has `charged_at`."""

    class Tier(models.IntegerChoices):
        STEP = 0
        LINE = 1
        """What stays of an admission once its row and its detail have gone: see `ledger.compacting`."""
        HELD = 2
        """Kept beyond its partition: a carried sum, or an old step of work that is not settled."""

    number = models.BigIntegerField(primary_key=True)
    turn = models.BigIntegerField(null=True)
    at = models.DateTimeField(_("time"))
    charged_at = models.DateTimeField(null=True)
    """The time of the grant, which decides the period that the charge falls in."""
    requests = models.DecimalField(max_digits=100, decimal_places=0, null=True)
    admission_id = models.UUIDField(null=True, db_index=True)
    """Empty on the sums that retention carries forward."""
    tenant = models.TextField(_("tenant"))
    action = models.TextField(_("action"))
    state = models.TextField(_("state"))
    actor = models.TextField(_("actor"))
    reason = models.TextField(_("reason"), null=True)
    user_id = models.TextField(null=True)
    agent_id = models.TextField(null=True)
    capability = models.TextField(null=True)
    detail = models.TextField(null=True)
    charges = models.TextField(null=True)
    """Read it with `ledger.charges`, as also the next."""
    unconfirmed = models.TextField(null=True)
    tier = models.SmallIntegerField(db_default=0)
    execution_id = models.TextField(null=True, db_collation="C")
    """Only on a line."""

    class Meta:
        ordering = ["number"]
        indexes = [
            BrinIndex(name="record_by_time", fields=["at", "charged_at"], autosummarize=True),
            models.Index(
                name="record_unconfirmed", fields=["tenant"], condition=models.Q(unconfirmed__isnull=False)
            ),
        ]
        triggers = append_only("Records", erasable=("user_id", "detail"))

    def __str__(self) -> str:
        return f"{self.action} {self.admission_id}"


class Checks(models.Model):
    """How the limits stood at the decisions among a run of records: see `storage.checks`."""

    first_number = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    is_packed = models.BooleanField()
    entries = models.TextField()


class Plan(models.Model):
    """Written when its state changes. While it is under way its progress is in cells, and `body` lags."""

    id = models.UUIDField(primary_key=True)
    created_at = models.DateTimeField(_("asked at"))
    ended_at = models.DateTimeField(null=True)
    tenant = models.TextField(_("tenant"), db_collation="C")
    state = models.TextField(_("state"), db_collation="C")
    is_at_risk = models.BooleanField()
    idempotency_key = models.TextField(_("idempotency key"), null=True, db_collation="C")
    item_ids = models.TextField(null=True)
    body = models.TextField()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                name="plan_key_once",
                fields=["idempotency_key", "tenant"],
                condition=models.Q(idempotency_key__isnull=False),
            )
        ]
        indexes = [
            models.Index(name="plan_by_tenant", fields=["tenant", "id"]),
            models.Index(name="plan_by_state", fields=["state", "id"]),
        ]

    def __str__(self) -> str:
        return str(self.id)

    def decoded(self) -> StoredPlan:
        return msgspec.json.decode(self.body, type=StoredPlan)


class PlanItem(models.Model):
    """An item that has ended."""

    pk = models.CompositePrimaryKey("plan_id", "number")
    plan_id = models.UUIDField()
    number = models.IntegerField()
    state = models.TextField(db_collation="C")
    body = models.TextField()

    class Meta:
        indexes = [
            models.Index(
                name="plan_item_by_state",
                fields=["plan_id", "state", "number"],
                condition=~models.Q(state="COMPLETED"),
            )
        ]


class Cell(models.Model):
    """A counter, a rate window, a fair share or a learned duration: see `apps.kernel.structures.cells`."""

    key = models.TextField(primary_key=True, db_collation="C")
    turn = models.BigIntegerField()
    era = models.BigIntegerField(db_index=True)
    """The turn, coarsely. Indexing this instead lets most updates of a busy row leave the index alone."""
    expires_at = models.BigIntegerField()
    value = models.TextField()
    # The rest is set only on a counter: see `apps.kernel.model.counters.Listing`.
    identity = models.TextField(null=True, db_collation="C")
    tenant = models.TextField(null=True, db_collation="C")
    rank = models.SmallIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(
                name="counter_by_rank",
                fields=["identity", "expires_at", "tenant", "rank"],
                condition=models.Q(identity__isnull=False),
            )
        ]


class LedgerSum(models.Model):
    """Up to which record a limit that no turn has met yet has been counted: see `ledger.opening`."""

    identity = models.TextField(primary_key=True)
    starts_at = models.BigIntegerField()
    through_number = models.BigIntegerField()
    totals = models.TextField()
    """Only of a rate. A counter is written to its cell."""


class Checkpoint(models.Model):
    """How far `verify` has added up the records for a limit: see `ledger.checkpoints`."""

    identity = models.TextField(primary_key=True, db_collation="C")
    starts_at = models.BigIntegerField()
    through_number = models.BigIntegerField()
    through_top_up = models.BigIntegerField()
    turn = models.BigIntegerField()


class CheckedSum(models.Model):
    """What the records up to its limit's checkpoint add up to, for the counter with the same key."""

    key = models.TextField(primary_key=True, db_collation="C")
    identity = models.TextField(db_collation="C")
    consumed = models.DecimalField(max_digits=100, decimal_places=0)
    wallet = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(name="checked_by_identity", fields=["identity"])]


class TopUp(models.Model):
    """Money added to a counter of a prepaid budget. Balances follow from these, so none is removed."""

    number = models.BigAutoField(primary_key=True)
    id = models.UUIDField(unique=True)
    budget = models.TextField(db_collation="C")
    identity = models.TextField(db_collation="C")
    scope = models.JSONField()
    tenant = models.TextField(db_collation="C")
    selectors = models.JSONField()
    amount = models.DecimalField(max_digits=38, decimal_places=0)
    currency = models.TextField()
    at = models.DateTimeField()
    after_number = models.BigIntegerField()
    expires_at = models.DateTimeField(null=True)
    actor = models.TextField()
    reason = models.TextField()
    idempotency_key = models.TextField(null=True)
    lapsed = models.DecimalField(max_digits=38, decimal_places=0, null=True)

    class Meta:
        indexes = [
            models.Index(name="top_up_by_budget", fields=["budget", "number"]),
            models.Index(name="top_up_by_tenant", fields=["tenant", "budget", "number"]),
            models.Index(name="top_up_by_identity", fields=["identity", "number"]),
            models.Index(
                name="top_up_to_lapse",
                fields=["expires_at"],
                condition=models.Q(lapsed=None, expires_at__isnull=False),
            ),
        ]

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> models.Q:
        """A tenant sees its own, and whoever governs a budget sees all of that one's."""
        governed = models.Q(id__in=actor.granted("budget", role)) | models.Q(
            owner__in=actor.granted("owner", role)
        )
        budgets = Budget.objects.filter(governed).values("id")
        return models.Q(tenant__in=actor.tenants(role)) | models.Q(budget__in=budgets)

    def decoded(self) -> top_ups.TopUp:
        fields = {name: getattr(self, name) for name in top_ups.TopUp.__struct_fields__}
        fields |= {
            "id": str(self.id),
            "scope": tuple(self.scope),
            "amount": int(self.amount),
            "at": to_ms(self.at),
            "expires_at": self.expires_at and to_ms(self.expires_at),
            "lapsed": None if self.lapsed is None else int(self.lapsed),
        }
        return top_ups.TopUp(**fields)
