"""Renaming a user in what tells of work: events, attention, the audit trail and the configuration's past."""

from typing import Any

import msgspec
from django.apps import apps
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from apps.attention.models import Delivery, Item, Note
from apps.audit.models import AuditRecord, Event
from apps.configuration.models import Budget, Change, ChangeItem, Quota, RaiseRequest, Resource
from apps.insights.erasure.ledger import admissions_of, holding
from apps.insights.erasure.renaming import Renaming
from apps.insights.models import WhatIf
from apps.tenancy.models import ApiKey

NAMING_USERS = (Resource, Quota, Budget)


def rename(renaming: Renaming) -> None:
    own = ["", "*", renaming.tenant]
    for model in NAMING_USERS:
        _rename_in(model.objects.filter(tenant__in=own), renaming, "data", "raises", "applied")
    for trail in (AuditRecord, ChangeItem):
        _rename_in(trail.objects.filter(tenant__in=own), renaming, "before", "after")
    _rename_in(Event.objects.filter(tenant__in=own), renaming, "data")
    _rename_in(Item.objects.filter(tenant__in=own), renaming, "evidence", "draft")
    _rename_in(Note.objects.filter(item__tenant__in=own), renaming, "detail")
    _rename_in(WhatIf.objects.all(), renaming, "question", "answer")
    at_providers = apps.get_model("gateway.StoredObject").objects  # The gateway is a layer above this one.
    _rename_in(at_providers.filter(tenant=renaming.tenant), renaming, "binding", "details")
    for id_, value in RaiseRequest.objects.filter(tenant=renaming.tenant).values_list("id", "value"):
        if (name := renaming.in_counter_name(value)) != value:
            RaiseRequest.objects.filter(id=id_).update(value=name)
    for key in keys_of(renaming).iterator():
        bound = {"user": key.user, "labels": key.labels}
        if (renamed := renaming.in_document(bound)) != bound:
            ApiKey.objects.filter(id=key.id).update(**renamed)
    _rename_in_reasons(renaming, own)
    _rename_in_deliveries(renaming)


def keys_of(renaming: Renaming) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(tenants__overlap=["*", renaming.tenant])


def that_may_name(rows: QuerySet[Any], renaming: Renaming, *columns: str) -> QuerySet[Any]:
    texts = {f"{each}_text": Cast(each, TextField()) for each in columns}
    naming = Q(*(holding(each, renaming) for each in texts), _connector=Q.OR)
    found: QuerySet[Any] = rows.alias(**texts).filter(naming)
    return found


def _rename_in(rows: QuerySet[Any], renaming: Renaming, *columns: str) -> None:
    for pk, *values in that_may_name(rows, renaming, *columns).values_list("pk", *columns).iterator():
        renamed = zip(columns, values, renaming.in_document(values), strict=True)
        if changed := {column: new for column, old, new in renamed if new != old}:
            rows.model.objects.filter(pk=pk).update(**changed)


def _rename_in_reasons(renaming: Renaming, tenants: list[str]) -> None:
    theirs = admissions_of(renaming).annotate(name=Cast("id", TextField())).values("name")
    trail = AuditRecord.objects.filter(tenant__in=tenants)
    about_them = trail.alias(text=Cast("after", TextField())).filter(
        Q(kind="admission", object_id__in=theirs) | Q(text__contains=renaming.alias)
    )
    raises = RaiseRequest.objects.filter(tenant=renaming.tenant)
    places: list[tuple[QuerySet[Any], Renaming, tuple[str, ...]]] = [
        (about_them, renaming.own, ("reason",)),
        (raises.filter(value__contains=renaming.alias), renaming.own, ("reason", "answer")),
        (trail, renaming, ("reason",)),
        (raises, renaming, ("reason", "answer")),
        (Change.objects.all(), renaming, ("reason", "decision_reason")),
        (Note.objects.filter(item__tenant__in=tenants), renaming, ("text",)),
    ]
    for rows, how, columns in places:
        for column in columns:
            for pk, text in rows.filter(holding(column, renaming)).values_list("pk", column).iterator():
                if (renamed := how.in_prose(text)) != text:
                    rows.model.objects.filter(pk=pk).update(**{column: renamed})


def _rename_in_deliveries(renaming: Renaming) -> None:
    """A message that names the user is dropped, sent or not: its id stands for the same bytes each time."""
    found = Delivery.objects.filter(holding("body", renaming), receiver__tenant__in=["", renaming.tenant])
    for id_, body in found.values_list("id", "body").iterator():
        message = msgspec.json.decode(body)
        if renaming.in_document(message) != message:
            Delivery.objects.filter(id=id_).delete()
