"""Filters whose values have the schema's types, so that they are read, refused and documented alike."""

from collections.abc import Callable, Mapping
from copy import copy
from datetime import date, datetime, time
from typing import Annotated, Any

import django_filters
from django import forms
from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from msgspec import Meta, inspect

from apps.configuration import shapes
from apps.configuration.sheets import cells
from apps.kernel.model.problems import Problem
from apps.kernel.model.values import Id, Text
from apps.tenancy.actor import Actor

Moment = Annotated[datetime, Meta(tz=True)]
Number = Annotated[int, Meta(ge=1, le=10**15)]
Narrow = Callable[[QuerySet[Any], Any], QuerySet[Any]]


class ShapedField(forms.Field):
    """Reads the text of an address as `shape`. The API has read its values already, and they pass through."""

    def __init__(self, shape: Any, time_of_day: time = time.min, **options: Any) -> None:
        self.shape, self.time_of_day, self.type = shape, time_of_day, shapes.type_of(shape)
        if isinstance(self.type, inspect.CollectionType):
            options.setdefault("widget", forms.MultipleHiddenInput)
        super().__init__(**options)

    def to_python(self, value: Any) -> Any:
        if isinstance(value, str) and isinstance(self.type, inspect.CollectionType):
            value = [value]
        if isinstance(value, list):
            value = [part.strip() for each in value for part in each.split(",") if part.strip()]
        elif not isinstance(value, str):
            return value
        try:
            return self._read(value) if value else None
        except Problem as problem:
            raise forms.ValidationError(problem.detail) from None

    def _read(self, text: Any) -> Any:
        if isinstance(self.type, inspect.DateTimeType):
            return self._moment(text)
        if isinstance(self.type, inspect.DictType):
            return shapes.read(cells.pairs(text), self.shape)
        return shapes.read(shapes.Untyped(text) if isinstance(text, str) else text, self.shape)

    def _moment(self, text: str) -> datetime:
        """A day is the viewer's, and a span takes in the whole of its last."""
        try:
            day = date.fromisoformat(text)
            moment = datetime.combine(day, self.time_of_day, timezone.get_current_timezone())
        except ValueError:
            moment = forms.DateTimeField().clean(text)
        if not 1970 <= moment.year < 9999:
            raise forms.ValidationError(gettext("Expected a time in the years 1970 to 9998."))
        return moment


class Where(django_filters.Filter):  # type: ignore[misc]
    """Compares a column with the value, or hands the rows and the value to a function.

    `by` defaults to the column of the filter's own name. `label` is for the admin and `about` for the API.
    """

    field_class = ShapedField

    def __init__(
        self,
        label: Any,
        shape: Any = Text,
        by: str | Narrow | None = None,
        lookup: str = "exact",
        about: str = "",
        **options: Any,
    ) -> None:
        self.shape, self.about = shape, about
        if callable(narrow := by):
            by, options["method"] = None, lambda rows, _name, value: narrow(rows, value)
        super().__init__(by, lookup, label=label, shape=shape, **options)

    def __deepcopy__(self, memo: object) -> "Where":
        """A FilterSet copies its filters for each use, and a type cannot be copied."""
        twin = copy(self)
        twin.method = self.method
        return twin

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that it takes, if they are few and fixed."""
        type_ = shapes.type_of(self.shape)
        type_ = shapes.bare(type_.item_type) if isinstance(type_, inspect.CollectionType) else type_
        return type_.values if isinstance(type_, inspect.LiteralType) else ()


class Filters(django_filters.FilterSet):  # type: ignore[misc]
    """It narrows the rows that it is given, so give it those that the actor sees.

    A filter's name is the admin's parameter, and in camel case the API's. `from_` is `from`.
    """

    unindexed: tuple[str, ...] = ()
    """Those that must read every row of a large table, and so read only a stretch of it for a page."""

    def __init__(self, *args: Any, actor: Actor | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.actor = actor

    def scanned(self) -> QuerySet[Any] | None:
        """If an unindexed filter is in use, the rows that the others leave: `among`, for `paging.page`."""
        if not any(map(self.data.get, self.unindexed)):
            return None
        others = self.data.copy()
        for name in self.unindexed:
            others.pop(name, None)
        rows: QuerySet[Any] = type(self)(others, self.queryset, actor=self.actor).qs
        return rows

    @classmethod
    def get_filters(cls) -> Mapping[str, Where]:
        return {name.removesuffix("_"): each for name, each in super().get_filters().items()}


def any_of(label: Any, values: Any, column: str | None = None) -> Where:
    return Where(label, tuple[values, ...], column, "in")


def search(label: Any, about: str, *columns: str, **derived: Func) -> Where:
    """For `q`: part of any of these columns, in any letter case. `derived` defines those not stored."""

    def narrow(rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        match = Q(*((f"{each}__icontains", text) for each in columns), _connector=Q.OR)
        aliased: QuerySet[Any] = rows.alias(**derived)
        return aliased.filter(match)

    return Where(label, by=narrow, about=about)


def json_values(column: str, path: str) -> Func:
    """The values at a JSON path as one text, for `search`."""
    template = "array_to_string(ARRAY(SELECT jsonb_path_query(%(expressions)s::jsonpath) #>> '{}'), ' ')"
    return Func(F(column), Value(path), template=template, output_field=TextField())


def of_tenant() -> Where:
    return Where(_("Tenant"), Id)


def between(start: str | Narrow, end: Narrow | None = None) -> tuple[Where, Where]:
    """For `from_, to = between(column)`."""
    return (
        Where(_("From"), Moment, start, "gte", "At or after this time"),
        Where(_("To"), Moment, end or start, "lt", "Before this time", time_of_day=time.max),
    )
