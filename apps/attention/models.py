"""Attention items, the order of the event feed, and what is sent to whom."""

import pgtrigger
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Case, F, Q, When
from django.db.models.functions import Now
from django.utils.translation import pgettext_lazy

from apps.audit.models import Event
from apps.tenancy import access
from apps.tenancy.actor import Actor, Role

_PLACES = 10**15


class Severity(models.IntegerChoices):
    CRITICAL = 1, pgettext_lazy("severity", "Critical")
    WARNING = 2, pgettext_lazy("severity", "Warning")
    INFO = 3, pgettext_lazy("severity", "To do")


class Item(models.Model):
    """One cause that needs a person. Most columns are those of its latest `Finding`.

    It `is_live` while its cause lasts, even once someone has resolved it: that keeps the cause quiet.
    """

    class Status(models.TextChoices):
        OPEN = "OPEN", pgettext_lazy("attention item", "Open")
        ACKNOWLEDGED = "ACKNOWLEDGED", pgettext_lazy("attention item", "Acknowledged")
        SNOOZED = "SNOOZED", pgettext_lazy("attention item", "Snoozed")
        RESOLVED = "RESOLVED", pgettext_lazy("attention item", "Resolved")

    id = models.BigAutoField(primary_key=True)
    cause = models.TextField(db_collation="C")
    is_live = models.BooleanField(default=True)
    alert = models.TextField()
    severity = models.SmallIntegerField(choices=Severity)
    title = models.TextField()
    summary = models.TextField(blank=True)
    policy = models.TextField(blank=True)
    evidence = models.JSONField(default=dict)
    draft = models.JSONField(null=True)
    kind = models.TextField(blank=True)
    object_id = models.TextField(blank=True)
    tenant = models.TextField(blank=True)
    owner = models.TextField(blank=True)
    resource_id = models.TextField(blank=True)
    since = models.DateTimeField()
    recovers_at = models.DateTimeField(null=True)
    linger_ms = models.BigIntegerField(default=0)
    closes_at = models.DateTimeField(null=True)
    updated_at = models.DateTimeField()

    status = models.CharField(max_length=12, choices=Status, default=Status.OPEN)
    assignee = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    unanswered_since = models.DateTimeField(null=True)
    escalated_at = models.DateTimeField(null=True)
    snoozed_until = models.DateTimeField(null=True)
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.TextField(blank=True)
    """Empty when it closed by itself."""
    place = models.GeneratedField(
        expression=Case(When(status="RESOLVED", then=5), default=F("severity") + 1) * _PLACES - F("id"),
        output_field=models.BigIntegerField(),
        db_persist=True,
    )
    """The order of every list: by severity, resolved ones last, and then the newest first."""

    class Meta:
        ordering = ["place"]
        constraints = [
            models.UniqueConstraint(name="one_item_a_cause", fields=["cause"], condition=Q(is_live=True))
        ]
        indexes = [
            models.Index(name="item_by_place", fields=["place"]),
            models.Index(name="item_by_tenant", fields=["tenant", "place"]),
            models.Index(name="item_by_start", fields=["since", "place"]),
            models.Index(name="item_by_cause", fields=["cause", "resolved_at"]),
            models.Index(name="item_by_object", fields=["object_id", "kind"]),
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def is_resolved(self) -> bool:
        return self.status == self.Status.RESOLVED

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        return access.about_objects(actor, role)


class Note(models.Model):
    """One line of an item's history. `actor_name` is empty for what happened by itself."""

    id = models.BigAutoField(primary_key=True)
    item = models.ForeignKey(Item, models.CASCADE, related_name="notes")
    at = models.DateTimeField(db_default=Now())
    actor_name = models.TextField(blank=True)
    action = models.TextField()
    text = models.TextField(blank=True)
    detail = models.JSONField(default=dict)

    class Meta:
        ordering = ["id"]

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        return Q(item__in=access.visible(actor, Item, role))


class ListedEvent(Event):
    """Only to put a trigger on the outbox, so that whoever writes an event need know nothing of the feed."""

    class Meta:
        proxy = True
        triggers = [
            pgtrigger.Trigger(
                name="enters_the_feed",
                when=pgtrigger.After,
                operation=pgtrigger.Insert,
                level=pgtrigger.Statement,
                referencing=pgtrigger.Referencing(new="added"),
                func="INSERT INTO attention_entry (event_id) SELECT id FROM added; RETURN NULL;",
            )
        ]


ABOUT_AVAILABILITY = ("RESOURCE_", "CIRCUIT_", "BAND_CHANGED", "QUEUE_THRESHOLD_EXCEEDED")
"""Events that, for a shared resource, say no more than any tenant's snapshot does."""


class Entry(models.Model):
    """An event's place in the feed. It gets one only once it is committed: see `feed.number`."""

    event = models.OneToOneField(
        Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    position = models.BigIntegerField(null=True, unique=True)

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        shared = Q(*(("event__type__startswith", each) for each in ABOUT_AVAILABILITY), _connector=Q.OR)
        return Q(event__tenant__in=actor.tenants(role)) | (Q(event__tenant="") & shared)


class Progress(models.Model):
    """How far one step through the feed has come. Its row is that step's lock."""

    name = models.TextField(primary_key=True)
    position = models.BigIntegerField(default=0)


class Receiver(models.Model):
    """A webhook, which gets events, or a channel, which tells people of items. No `tenant` means all."""

    class Medium(models.TextChoices):
        WEBHOOK = "WEBHOOK"
        CHANNEL = "CHANNEL"

    id = models.BigAutoField(primary_key=True)
    medium = models.CharField(max_length=7, choices=Medium)
    name = models.TextField()
    url = models.TextField()
    """A channel's holds its password, and is never shown."""
    tenant = models.TextField(blank=True, db_index=True)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(db_default=Now())
    created_by = models.TextField()
    starts_after = models.BigIntegerField()
    """The end of the feed when it was made."""

    types = ArrayField(models.TextField(), default=list)
    secret = models.TextField(blank=True)
    old_secret = models.TextField(blank=True)
    old_secret_until = models.DateTimeField(null=True)

    owner = models.TextField(blank=True)
    min_severity = models.SmallIntegerField(choices=Severity, default=Severity.WARNING)
    only_escalations = models.BooleanField(default=False)
    language = models.TextField(default="en")

    failures = models.IntegerField(default=0)
    """In a row."""
    not_before = models.DateTimeField(db_default=Now())
    """The end of its rest after a failure, or of a sender's claim on it."""

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def managed_by(cls, actor: Actor) -> Q:
        """An address may be a secret, so even reading one takes an owner."""
        if actor.holds("admin"):
            return Q()
        tenants = actor.tenants("owner")
        return Q(medium=cls.Medium.WEBHOOK) & (~Q(tenant="") if tenants is None else Q(tenant__in=tenants))

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        return cls.managed_by(actor)


class Delivery(models.Model):
    """One message for one receiver. `body` is sent unchanged at every attempt."""

    class Status(models.TextChoices):
        PENDING = "PENDING", pgettext_lazy("delivery", "Pending")
        DELIVERED = "DELIVERED", pgettext_lazy("delivery", "Delivered")
        FAILED = "FAILED", pgettext_lazy("delivery", "Given up")

    id = models.BigAutoField(primary_key=True)
    receiver = models.ForeignKey(Receiver, models.CASCADE, related_name="deliveries", db_index=False)
    message_id = models.TextField()
    type = models.TextField()
    body = models.TextField()
    status = models.CharField(max_length=9, choices=Status, default=Status.PENDING)
    created_at = models.DateTimeField(db_default=Now())
    queued_at = models.DateTimeField(db_default=Now())
    """When it was made, or last replayed."""
    due_at = models.DateTimeField(db_default=Now())
    attempt_count = models.IntegerField(default=0)
    attempts = models.JSONField(default=list)
    """The latest few, each with `at`, `outcome` and `durationMs`."""

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(name="delivery_by_receiver", fields=["receiver", "id"]),
            models.Index(name="delivery_pending", fields=["receiver", "id"], condition=Q(status="PENDING")),
        ]

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        return Q(receiver__in=Receiver.objects.filter(Receiver.managed_by(actor)))


class CheckIn(models.Model):
    """The last time that the worker of a Celery queue did what beat asked."""

    queue = models.TextField(primary_key=True)
    at = models.DateTimeField()
    host = models.TextField()
    clock_ahead_by = models.DurationField()
