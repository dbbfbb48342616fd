"""The roll-ups, which only `rollups.keeper` writes and which outlive the records; and the what-ifs."""

from typing import Any, ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from apps.insights.rollups.grains import DAY, FOREVER, HOUR, MINUTE, MONTH, QUARTER_HOUR, Grain
from apps.kernel.model.units import CACHED, INPUT, OUTPUT
from apps.tenancy.actor import Actor, Role


def _sum() -> Any:
    return models.DecimalField(max_digits=100, decimal_places=0)


def _name() -> Any:
    """Empty where the work named none."""
    return models.TextField(db_collation="C")


class Progress(models.Model):
    """One row: how far the roll-ups have read. Its lock is theirs alone, and no turn needs it."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    record_number = models.BigIntegerField(default=0)
    event_id = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.CheckConstraint(name="insights_one_progress", condition=models.Q(id=1))]


class RollUp(models.Model):
    """The `sums` of one combination of `keys`, in one stretch of UTC time. Every grain holds everything."""

    grains: ClassVar[tuple[Grain, ...]]
    keys: ClassVar[tuple[str, ...]]
    sums: ClassVar[tuple[str, ...]]
    sums_by_name: ClassVar[tuple[str, ...]] = ()
    """Columns that hold a JSON object of numbers, or NULL."""
    has_fresh_rows: ClassVar[bool] = False
    """Whether the present quarter of an hour is kept once, as FRESH, and added to the grains when it ends.

    That spares most of the writing where each key has few calls. A reader adds those rows to any grain.
    """

    pk = models.CompositePrimaryKey("grain", "starts_at", "digest")
    grain = _name()
    starts_at = models.DateTimeField()
    digest = models.UUIDField()
    """Of the keys, which together may be too long for an index."""

    class Meta:
        abstract = True


class Spend(RollUp):
    """Ledger lines, at the time of their grant. `source` is ADMISSION, or the kind of a booking."""

    grains = (QUARTER_HOUR, HOUR, DAY, MONTH)
    keys: ClassVar[tuple[str, ...]] = ("currency", "source")
    units: ClassVar = {INPUT: "input_tokens", OUTPUT: "output_tokens", CACHED: "cached_tokens"}
    """Nearly every row has these, and a column is far quicker to add up. All others are in `amounts`."""
    sums = ("requests", "quantity", "money", "estimated", *units.values())
    sums_by_name = ("amounts",)

    currency = _name()
    source = _name()
    requests = _sum()
    """Each admission once, under its first resource; `quantity` is what each resource was asked for."""
    quantity = _sum()
    input_tokens = _sum()
    output_tokens = _sum()
    cached_tokens = _sum()
    amounts = models.JSONField(null=True)
    money = _sum()
    estimated = _sum()
    """The part of `money` that nobody has confirmed."""

    class Meta:
        abstract = True


class TotalSpend(Spend):
    """Of all tenants together."""


class ServiceSpendKeys(Spend):
    keys: ClassVar[tuple[str, ...]] = (*Spend.keys, "tenant", "capability", "resource", "has_execution")

    tenant = _name()
    capability = _name()
    resource = _name()
    has_execution = models.BooleanField()

    class Meta:
        abstract = True
        indexes = [
            models.Index(name="%(class)s_by_tenant", fields=["tenant", "grain", "starts_at"]),
            models.Index(name="%(class)s_by_resource", fields=["resource", "grain", "starts_at"]),
        ]


class ServiceSpend(ServiceSpendKeys):
    """Its size follows the configuration, whatever callers name."""


class CallerSpend(ServiceSpendKeys):
    keys = (*ServiceSpendKeys.keys, "user", "agent", "workflow", "labels")
    has_fresh_rows = True

    user = _name()
    agent = _name()
    workflow = _name()
    labels = models.JSONField(null=True)


class Mention(models.Model):
    """Some of the ledger lines that name an agent, a resource or the like: an index that no turn pays for."""

    id = models.BigAutoField(primary_key=True)
    name = _name()
    """Such as `agent:scout`."""
    tenant = _name()
    starts_at = models.DateTimeField()
    """Of the quarter of an hour in which they were charged."""
    numbers = ArrayField(models.BigIntegerField())

    class Meta:
        indexes = [models.Index(name="mention_by_name", fields=["name", "starts_at"])]


class Flow(RollUp):
    """What became of the work received, at the time of its receipt; and its end, at the time of that."""

    grains = (MINUTE, HOUR, DAY, FOREVER)
    keys = ("tenant", "priority", "capability", "resources", "reason", "point", "limit", "waited_up_to_ms")
    outcomes = ("admitted", "reduced", "deferred", "refused", "expired", "cancelled", "waiting")
    sums = (*outcomes, "wait_ms", "finished", "good", "retries")
    sums_by_name = ("modes", "latencies")

    tenant = _name()
    priority = _name()
    capability = _name()
    resources = ArrayField(_name())
    reason = _name()
    point = _name()
    limit = _name()
    waited_up_to_ms = models.BigIntegerField()
    admitted = models.BigIntegerField()
    reduced = models.BigIntegerField()
    deferred = models.BigIntegerField()
    refused = models.BigIntegerField()
    expired = models.BigIntegerField()
    cancelled = models.BigIntegerField()
    waiting = models.BigIntegerField()
    wait_ms = _sum()
    finished = models.BigIntegerField()
    good = models.BigIntegerField()
    """Finished successfully, within its deadline."""
    retries = models.BigIntegerField(db_default=0)
    """Received again, after it had been turned away."""
    modes = models.JSONField(null=True)
    """Grants, by the id of their reduced mode."""
    latencies = models.JSONField(null=True)
    """Finished work, by the bound in milliseconds on the time from its receipt to its end."""

    class Meta:
        indexes = [models.Index(name="flow_by_tenant", fields=["tenant", "grain", "starts_at"])]


class Load(RollUp):
    """What was asked of a resource, and what it did. Work counts as `asked` once, however often deferred."""

    grains = (MINUTE, HOUR, DAY, FOREVER)
    keys = ("tenant", "resource")
    sums = ("asked", "finished", "failed", "timed_out", "served", "slot_ms", "good", "good_slot_ms")

    tenant = _name()
    resource = _name()
    asked = _sum()
    """In requests, as are `served` and `good`. The next three count admissions."""
    finished = models.BigIntegerField()
    failed = models.BigIntegerField()
    timed_out = models.BigIntegerField()
    served = _sum()
    slot_ms = _sum()
    good = _sum()
    good_slot_ms = _sum()

    class Meta:
        indexes = [
            models.Index(name="load_by_tenant", fields=["tenant", "grain", "starts_at"]),
            models.Index(name="load_by_resource", fields=["resource", "grain", "starts_at"]),
        ]


class Waiter(models.Model):
    """Work counted as `waiting`, and where, so that its outcome takes exactly its place."""

    admission_id = models.UUIDField(primary_key=True)
    receipt = models.TextField()


class BandChange(models.Model):
    event_id = models.BigIntegerField(primary_key=True)
    resource = _name()
    at = models.DateTimeField()
    band = _name()
    previous = _name()

    class Meta:
        indexes = [models.Index(name="band_by_resource", fields=["resource", "at"])]


class PlanCount(models.Model):
    """One of a tenant's running totals about its plans. `kind` is an outcome, a cause or a resource."""

    pk = models.CompositePrimaryKey("tenant", "name", "kind", "reason")
    tenant = _name()
    name = _name()
    kind = _name()
    reason = _name()
    amount = models.BigIntegerField()


class GatewayCount(models.Model):
    """A running total of the gateway's. `subject` is an API or a resource, and `tenant` may be unknown."""

    pk = models.CompositePrimaryKey("tenant", "name", "subject", "kind", "reason")
    tenant = _name()
    name = _name()
    subject = _name()
    kind = _name()
    reason = _name()
    amount = models.BigIntegerField()


class SimulatedTenant(models.Model):
    """Its history is made up, and the pages that show it say so."""

    tenant = models.TextField(primary_key=True)


class WhatIf(models.Model):
    """A replay that someone asked for. `question` and `answer` are the Structs in `what_if.shapes`."""

    class Status(models.TextChoices):
        PENDING = "PENDING"
        RUNNING = "RUNNING"
        DONE = "DONE"
        FAILED = "FAILED"

    id = models.UUIDField(primary_key=True)
    actor_id = models.TextField(db_index=True)
    tenants = ArrayField(models.TextField(), null=True)
    """Those that its author could see; null is all. It tells of no others."""
    created_at = models.DateTimeField(db_default=Now())
    touched_at = models.DateTimeField(db_default=Now())
    status = models.TextField(choices=Status, default=Status.PENDING)
    attempts = models.SmallIntegerField(default=0)
    progress = models.FloatField(default=0)
    question = models.JSONField()
    answer = models.JSONField(null=True)
    failure = models.TextField(blank=True)

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> models.Q:
        """One's own, while one still sees all that it tells of."""
        return models.Q(actor_id=actor.id, tenants__contained_by=sorted(actor.tenants(role) or ()))
