"""The revision, the audit trail and the event outbox. Tenants and actors are plain ids here."""

from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from apps.audit.triggers import append_only


class Revision(models.Model):
    """One row. Every applied change moves it, and so does revoking or rotating a key."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    number = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.CheckConstraint(name="audit_one_revision", condition=models.Q(id=1))]


class AuditRecord(models.Model):
    """Who did what to which object, and why. `tenant` is empty for a shared object."""

    id = models.BigAutoField(primary_key=True)
    at = models.DateTimeField(_("time"), db_default=Now(), db_index=True)
    actor_id = models.TextField(_("actor id"), db_index=True)
    actor_name = models.TextField(_("actor"))
    action = models.TextField(_("action"))
    kind = models.TextField(_("kind"))
    object_id = models.TextField(_("object"))
    tenant = models.TextField(_("tenant"), blank=True)
    owner = models.TextField(_("owner"), blank=True)
    reason = models.TextField(_("reason"), blank=True)
    before = models.JSONField(_("before"), null=True)
    after = models.JSONField(_("after"), null=True)
    change_id = models.BigIntegerField(_("change"), null=True, db_index=True)

    class Meta:
        verbose_name = _("audit record")
        verbose_name_plural = _("audit records")
        ordering = ["-id"]
        indexes = [
            models.Index(name="audit_by_object", fields=["object_id", "kind", "-id"]),
            models.Index(name="audit_by_tenant", fields=["tenant", "-id"]),
        ]
        triggers = append_only("Audit records", erasable=("reason", "before", "after"))

    def __str__(self) -> str:
        return f"{self.action} {self.kind} {self.object_id}"


class Event(models.Model):
    """The outbox: written in the transaction that made it true. Turns insert into it by SQL."""

    id = models.BigAutoField(primary_key=True)
    at = models.DateTimeField(_("time"), db_default=Now())
    type = models.TextField(_("type"))
    tenant = models.TextField(_("tenant"), blank=True, db_default="")
    subject = models.TextField(_("subject"))
    data = models.JSONField(_("data"), default=dict)

    class Meta:
        verbose_name = _("event")
        verbose_name_plural = _("events")
        ordering = ["id"]
        indexes = [models.Index(name="event_by_tenant", fields=["tenant", "id"])]

    def __str__(self) -> str:
        return f"{self.type} {self.subject}"
