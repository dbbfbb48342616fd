"""The filters of the configuration's objects, of changes to them, and of requests to raise their limits."""

from functools import cache
from typing import Any, Literal, get_type_hints

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.functional import lazy
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from msgspec import inspect, structs

from apps.configuration import shapes
from apps.configuration.kinds import KINDS, Kind
from apps.configuration.models import ChangeItem
from apps.configuration.raises import Raise
from apps.kernel.model.values import Id, UnitId
from apps.listing.filters import Filters, Narrow, Where, any_of, between, of_tenant, search
from apps.tenancy.governed import State

StateName = Literal["DRAFT", "VALIDATED", "ACTIVE", "DEPRECATED", "RETIRED"]
ChangeStatus = Literal["PENDING", "APPLIED", "REJECTED", "WITHDRAWN"]
RequestStatus = Literal["OPEN", "GRANTED", "DECLINED", "WITHDRAWN"]
RaisedKind = get_type_hints(Raise)["kind"]


class ObjectFilters(Filters):
    """Retired objects are left out, unless `state` asks for them."""

    q = search(_("Id or name"), "Part of the id or the name", "id", "name")
    state = any_of(_("State"), StateName)
    tenant = Where(_("Tenant"), Id, about="Only the objects that are this tenant's alone")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().filter_queryset(queryset)
        return rows if self.form.cleaned_data.get("state") else rows.exclude(state=State.RETIRED)


@cache
def filters_of(kind: Kind) -> type[ObjectFilters]:
    """With one more for each field that the model copies to a column."""
    columns = {column.name: column for column in kind.model._meta.concrete_fields}
    more = {}
    for field in structs.fields(kind.shape):
        if field.name in columns.keys() - {"id", "name", *ObjectFilters.base_filters}:
            label, type_ = lazy(capfirst, str)(columns[field.name].verbose_name), shapes.type_of(field.type)
            if isinstance(type_, inspect.LiteralType):
                more[field.name] = any_of(label, Literal[type_.values])
            else:
                more[field.name] = any_of(label, UnitId) if shapes.is_unit(type_) else Where(label)
    return type(f"{kind.shape.__name__}Filters", (ObjectFilters,), more)


def _having(column: str) -> Narrow:
    return lambda rows, value: rows.filter(
        pk__in=ChangeItem.objects.filter(**{column: value}).values("change")
    )


def _search_changes(rows: QuerySet[Any], text: str) -> QuerySet[Any]:
    touches = Exists(ChangeItem.objects.filter(change=OuterRef("pk"), object_id=text))
    return rows.filter(Q(touches) | Q(reason__icontains=text) | Q(author_name__icontains=text))


class ChangeFilters(Filters):
    q = Where(
        _("Object, author or reason"),
        by=_search_changes,
        about="An object's id, or part of the author's name or the reason",
    )
    status = any_of(_("State"), ChangeStatus)
    kind = Where(_("Kind"), Literal[tuple(KINDS)], _having("kind"))
    object_id = Where(_("Object"), Id, _having("object_id"))
    from_, to = between("created_at")


class RaiseRequestFilters(Filters):
    q = search(
        _("Object, author or reason"),
        "Part of the object's id, the requester's name or the reason",
        "object_id",
        "requester_name",
        "reason",
    )
    status = any_of(_("State"), RequestStatus)
    tenant = of_tenant()
    kind = any_of(_("Kind"), RaisedKind)
    object_id = Where(_("Object"), Id)
