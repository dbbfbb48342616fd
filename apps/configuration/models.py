"""One model for each kind of configuration, and the changes and requests that concern them."""

from decimal import Decimal

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from apps.kernel.model import schema
from apps.tenancy import access
from apps.tenancy.actor import Actor, Role
from apps.tenancy.governed import Governed

SETTINGS_ID = "platform"
SETTINGS_FIELDS = [each for each in msgspec.structs.fields(schema.Configuration) if each.default != ()]
"""The keys at the top of the file that are not lists of objects."""


class Settings(Governed):
    """One row, so that the platform's own settings are changed and audited like any object."""

    shape = msgspec.defstruct(  # type: ignore[assignment]
        "Settings",
        [(each.name, each.type, each.default) for each in SETTINGS_FIELDS],
        bases=(schema.Entity,),
        kw_only=True,
    )
    edited_by = "admin"
    tenants_edit = False

    class Meta(Governed.Meta):
        verbose_name = verbose_name_plural = _("settings")


class Owner(Governed):
    shape = schema.Owner
    tenants_edit = False

    class Meta(Governed.Meta):
        verbose_name = _("owner")
        verbose_name_plural = _("owners")


class Classification(Governed):
    shape = schema.Classification
    edited_by = "admin"
    tenants_edit = False

    class Meta(Governed.Meta):
        verbose_name = _("classification")
        verbose_name_plural = _("classifications")


class Unit(Governed):
    shape = schema.Unit
    tenants_edit = False

    class Meta(Governed.Meta):
        verbose_name = _("unit")
        verbose_name_plural = _("units")


class SheddingPolicy(Governed):
    shape = schema.SheddingPolicy

    class Meta(Governed.Meta):
        verbose_name = _("shedding policy")
        verbose_name_plural = _("shedding policies")


class Resource(Governed):
    shape = schema.Resource
    owner_excludes_tenant = False

    type = models.TextField(_("type"))
    tenant_scope = models.TextField(_("scope"))
    enforcement = models.TextField(_("enforcement"))

    class Meta(Governed.Meta):
        verbose_name = _("resource")
        verbose_name_plural = _("resources")


class Pool(Governed):
    shape = schema.Pool

    strategy = models.TextField(_("strategy"))

    class Meta(Governed.Meta):
        verbose_name = _("pool")
        verbose_name_plural = _("pools")


class Capability(Governed):
    shape = schema.Capability

    class Meta(Governed.Meta):
        verbose_name = _("capability")
        verbose_name_plural = _("capabilities")


class WorkClass(Governed):
    shape = schema.WorkClass
    tenants_edit = False

    class Meta(Governed.Meta):
        verbose_name = _("class of work")
        verbose_name_plural = _("classes of work")

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        """Its rules name tenants, and say which labels win what, so no tenant sees it without a grant."""
        return Q(id__in=actor.granted("workclass", role))


class Allowance(Governed):
    resource = models.TextField(_("resource"), blank=True, db_index=True)
    capability = models.TextField(_("capability"), blank=True)
    period = models.TextField(_("period"), blank=True)
    enforcement = models.TextField(_("enforcement"))

    class Meta(Governed.Meta):
        abstract = True


class Quota(Allowance):
    shape = schema.Quota

    unit = models.TextField(_("unit"))

    class Meta(Allowance.Meta):
        verbose_name = _("quota")
        verbose_name_plural = _("quotas")


class Budget(Allowance):
    shape = schema.Budget

    currency = models.TextField(_("currency"))

    class Meta(Allowance.Meta):
        verbose_name = _("budget")
        verbose_name_plural = _("budgets")


class Change(models.Model):
    """Edits that take effect together or not at all. `revision` is the one that it made."""

    class Status(models.TextChoices):
        PENDING = "PENDING", _("Waiting for approval")
        APPLIED = "APPLIED", _("Applied")
        REJECTED = "REJECTED", _("Rejected")
        WITHDRAWN = "WITHDRAWN", _("Withdrawn")

    id = models.BigAutoField(primary_key=True)
    status = models.CharField(_("status"), max_length=10, choices=Status, db_index=True)
    reason = models.TextField(_("reason"), blank=True)
    author_id = models.TextField()
    author_name = models.TextField(_("author"))
    author_people = ArrayField(models.TextField(), default=list)
    created_at = models.DateTimeField(_("proposed at"), db_default=Now())
    decided_by = models.TextField(_("decided by"), blank=True)
    decision_reason = models.TextField(_("reason for the decision"), blank=True)
    decided_at = models.DateTimeField(_("decided at"), null=True)
    revision = models.BigIntegerField(_("revision"), null=True, unique=True)
    reverts = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="rollbacks", verbose_name=_("rolls back")
    )

    class Meta:
        verbose_name = _("change")
        verbose_name_plural = _("changes")
        ordering = ["-id"]
        constraints = [
            models.CheckConstraint(
                name="applied_change_has_a_revision",
                condition=Q(status="APPLIED", revision__isnull=False)
                | (~Q(status="APPLIED") & Q(revision=None)),
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        """Whole or not at all: its reason may speak of any of its objects."""
        items = ChangeItem.objects.filter(change=OuterRef("pk"))
        own_proposal = Q(author_id=actor.id, status=cls.Status.PENDING)
        return own_proposal | Q(~Exists(items.exclude(access.about_objects(actor, role))))


class ChangeItem(models.Model):
    """One object's part in a change. `before` and `after` hold its fields, `state` and `raises`.

    `version` is the one that the edit started from; 0 for a new object.
    """

    id = models.BigAutoField(primary_key=True)
    change = models.ForeignKey(Change, models.CASCADE, related_name="items")
    kind = models.TextField(_("kind"))
    object_id = models.TextField(_("object"))
    tenant = models.TextField(_("tenant"), blank=True)
    owner = models.TextField(_("owner"), blank=True)
    version = models.PositiveIntegerField(_("version"))
    before = models.JSONField(_("before"), null=True)
    after = models.JSONField(_("after"))

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(name="change_item_by_object", fields=["object_id", "kind"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.object_id}"

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        return access.about_objects(actor, role)


class RaiseRequest(models.Model):
    """A tenant asks whoever governs a limit for more: until a time, or with none, for good."""

    class Status(models.TextChoices):
        OPEN = "OPEN", _("Open")
        GRANTED = "GRANTED", _("Granted")
        DECLINED = "DECLINED", _("Declined")
        WITHDRAWN = "WITHDRAWN", _("Withdrawn")

    id = models.BigAutoField(primary_key=True)
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.OPEN)
    tenant = models.TextField(_("tenant"), db_index=True)
    kind = models.TextField(_("kind"))
    object_id = models.TextField(_("object"))
    field = models.TextField(_("field"))
    value = models.TextField(_("for"), blank=True)
    limit = models.TextField(_("limit"))
    until = models.DateTimeField(_("until"), null=True)
    reason = models.TextField(_("reason"))
    requester_id = models.TextField()
    requester_name = models.TextField(_("requested by"))
    created_at = models.DateTimeField(_("requested at"), db_default=Now())
    answered_by = models.TextField(_("answered by"), blank=True)
    answer = models.TextField(_("answer"), blank=True)
    answered_at = models.DateTimeField(_("answered at"), null=True)
    granted_limit = models.TextField(blank=True, db_default="")
    granted_until = models.DateTimeField(null=True)
    change = models.ForeignKey(Change, models.PROTECT, null=True, related_name="+", verbose_name=_("change"))

    class Meta:
        verbose_name = _("raise request")
        verbose_name_plural = _("raise requests")
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                name="one_open_request_for_a_limit",
                fields=["tenant", "kind", "object_id", "field", "value"],
                condition=Q(status="OPEN"),
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def awaits_approval(self) -> bool:
        return self.change is not None and self.change.status == Change.Status.PENDING

    @property
    def is_granted_in_part(self) -> bool:
        """With a lower limit, or an earlier end, than was asked for."""
        ends_sooner = self.granted_until and (self.until is None or self.granted_until < self.until)
        return bool(self.granted_limit and (Decimal(self.granted_limit) < Decimal(self.limit) or ends_sooner))

    @classmethod
    def visibility(cls, actor: Actor, role: Role) -> Q:
        """Those who can edit the limit answer it; the tenant that asked may read it."""
        rule = Q(pk=None) if role == "owner" else Q(tenant__in=actor.tenants(role))
        for model in (Resource, Quota, Budget):
            editable = access.visible(actor, model.objects.all(), "owner")
            rule |= Q(kind=model.__name__.lower(), object_id__in=editable.values("pk"))
        return rule
