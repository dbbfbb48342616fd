"""The form field for each scalar type of the schema. Each cleans to the value as a file would hold it."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.urls import reverse_lazy
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from msgspec import inspect

from apps.configuration import limits, shapes
from apps.configuration.models import Unit
from apps.configuration.shapes import is_unit
from apps.configuration.sheets import cells
from apps.console import words
from apps.console.forms.outline import Part
from apps.console.vocabulary import in_order, unit_name, value_name
from apps.kernel.model import values
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import MEASURES
from apps.kernel.model.selectors import Selectors
from apps.kernel.model.units import BUILT_IN
from apps.tenancy.governed import State

_MEASURES_OF = {"Quota": MEASURES, "Rate": ("REQUESTS", "TOKENS")}
_PATTERN_HELP = {
    values.ID.pattern: gettext_lazy("Use letters, digits and . _ : @ -, starting with a letter or digit."),
    values.ID_OR_EACH.pattern: gettext_lazy("Give an id, or * for each."),
    values.LABEL_NAME.pattern: gettext_lazy(
        "Use letters, digits and . _ -, starting with a letter or digit."
    ),
    values.TEXT.pattern: gettext_lazy("Give text on one line."),
    values.MONEY.pattern: gettext_lazy("Give at most 15 digits and 9 decimal places."),
    values.CURRENCY.pattern: gettext_lazy("Give a three-letter currency code, such as USD."),
    values.CLOCK_TIME.pattern: gettext_lazy("Give a time of day, such as 09:00."),
    values.ZONE.pattern: gettext_lazy("Give a time zone, such as America/Sao_Paulo."),
}


def suggesting(source: str) -> forms.TextInput:
    """A text input that offers matches as one types, so that no page lists thousands of options."""
    return forms.TextInput(
        {"data-suggest": reverse_lazy("admin:suggest", args=[source]), "autocomplete": "off"}
    )


class MomentField(forms.DateTimeField):
    """In the viewer's time zone, and far enough from the calendar's ends to be shown in any other."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")

    def validate(self, value: datetime | None) -> None:
        super().validate(value)
        if value and not 2000 <= value.year <= 9000:
            raise ValidationError(self.error_messages["invalid"])


class Typed(forms.Field):
    """A value typed as text. Left as it was shown, it stays exactly what it was."""

    def __init__(self, part: Part, value: Any, **options: Any) -> None:
        self.part, self.value = part, value
        super().__init__(initial=None if value is None else self.shown(value), **options)
        if part.default is not None:
            self.widget.attrs["placeholder"] = self.shown(part.default)

    def shown(self, value: Any) -> str:
        return str(value)

    def worded(self, value: Any) -> str:
        return self.shown(value)

    def read(self, text: str) -> Any:
        raise NotImplementedError

    def to_python(self, value: Any) -> Any:
        if value == self.initial:
            return self.value
        text = (value or "").strip()
        return self.read(text) if text else None


class TextInput(Typed):
    def read(self, text: str) -> str:
        type_ = self.part.type
        assert isinstance(type_, inspect.StrType)
        text = text.upper() if type_.pattern == values.CURRENCY.pattern else text
        text = words.read_clock_time(text) if type_.pattern == values.CLOCK_TIME.pattern else text
        if type_.pattern and not re.search(type_.pattern, text):
            raise ValidationError(_PATTERN_HELP.get(type_.pattern, self.error_messages["invalid"]))
        if type_.max_length and len(text) > type_.max_length:
            raise ValidationError(_("Give at most %(count)s characters.") % {"count": type_.max_length})
        return text

    default_error_messages = {"invalid": gettext_lazy("This is not in the expected form.")}


class MoneyInput(TextInput):
    currency: str | None = None

    def shown(self, value: Any) -> str:
        return words.plain_number(value)

    def worded(self, value: Any) -> str:
        return words.number(value)

    def read(self, text: str) -> str:
        return super().read(words.read_money(text, self.currency))


class NumberInput(Typed):
    def shown(self, value: Any) -> str:
        return words.plain_number(int(value) if value == int(value) else value)

    def worded(self, value: Any) -> str:
        return words.number(int(value) if value == int(value) else value)

    def read(self, text: str) -> int | float:
        number = Decimal(words.read_number(text))
        if isinstance(self.part.type, inspect.FloatType):
            return self.bounded(float(number))
        if number != int(number):
            raise ValidationError(_("Give a whole number."))
        return self.bounded(int(number))

    def bounded(self, number: int | float) -> int | float:
        type_ = self.part.type
        assert isinstance(type_, inspect.IntType | inspect.FloatType)
        if type_.ge is not None and number < type_.ge:
            raise ValidationError(_("Give at least %(bound)s.") % {"bound": self.worded(type_.ge)})
        if type_.le is not None and number > type_.le:
            raise ValidationError(_("Give at most %(bound)s.") % {"bound": self.worded(type_.le)})
        return number


class DurationInput(NumberInput):
    def __init__(self, part: Part, value: Any, **options: Any) -> None:
        super().__init__(part, value, **options)
        self.widget.attrs.setdefault("placeholder", "ms, s, min, h, d")

    def shown(self, value: Any) -> str:
        return words.duration(value)

    worded = shown

    def read(self, text: str) -> int | float:
        return self.bounded(words.read_duration(text))


class DateInput(Typed):
    widget = forms.TextInput({"type": "date"})

    def worded(self, value: Any) -> str:
        return formats.date_format(date.fromisoformat(value))

    def read(self, text: str) -> str:
        return str(forms.DateField().clean(text))


class MomentInput(Typed):
    widget = MomentField.widget

    def shown(self, value: Any) -> str:
        return f"{timezone.localtime(datetime.fromisoformat(value)):%Y-%m-%dT%H:%M}"

    def worded(self, value: Any) -> str:
        return words.moment(datetime.fromisoformat(value))

    def read(self, text: str) -> str:
        return str(MomentField().clean(text).isoformat())


class PairsInput(forms.CharField):
    """A long mapping, one entry a line: a row of inputs for each would make the page slow to load and use."""

    widget = forms.Textarea({"class": "wide", "rows": 15})

    def __init__(self, part: Part, value: dict[str, Any]) -> None:
        assert part.item
        assert part.item.children
        self.keys, self.values = (_typed(each)(each, None) for each in part.item.children)
        self.shown = {f"{key} = {self.values.shown(each)}": (key, each) for key, each in value.items()}
        help_text = _("One a line, such as “acme = 500”.")
        super().__init__(
            label=part.label, help_text=help_text, initial="\n".join(self.shown), required=False, strip=False
        )

    def clean(self, value: Any) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for line in filter(str.strip, re.split("[\r\n]+", super().clean(value))):
            try:
                key, each = self.shown.get(line) or self._entry(line)
                if key in entries:
                    raise ValidationError(_("This is listed twice."))
            except ValidationError as error:
                raise ValidationError(f"“{line[:100]}”: {error.messages[0]}") from None
            entries[key] = each
        return entries

    def _entry(self, line: str) -> tuple[str, Any]:
        key, _equals, value = map(str.strip, line.rpartition("="))
        if not key:
            raise ValidationError(self.help_text)
        return self.keys.read(key), self.values.read(value)


class LabelsField(forms.CharField):
    """Labels on one line, for a filter or a short form."""

    def __init__(self, **options: Any) -> None:
        widget = forms.TextInput({"placeholder": "project=apollo; team=blue"})
        super().__init__(label=gettext_lazy("Labels"), required=False, widget=widget, **options)

    def clean(self, value: Any) -> Any:
        try:
            return shapes.read(cells.pairs(super().clean(value)), values.Labels)
        except Problem as problem:
            raise ValidationError(problem.detail) from None


class Ticks(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple({"class": "choices"})

    def clean(self, value: Any) -> Any:
        """The same ticks keep the order that they were written in."""
        ticked = super().clean(value)
        return self.initial if set(ticked) == set(self.initial or ()) else ticked


def field_for(part: Part, value: Any = None) -> forms.Field:
    """Never required of Django: whether an empty input is a fault depends on its row or group."""
    type_ = part.type
    options: dict[str, Any] = {"label": part.label, "help_text": part.help, "required": False}
    chosen = part.default if value is None else value
    if isinstance(type_, inspect.BoolType):
        return (forms.NullBooleanField if part.nullable else forms.BooleanField)(initial=chosen, **options)
    if isinstance(type_, inspect.LiteralType):
        blank = [("", "—")] if part.default is None else []
        return forms.TypedChoiceField(
            choices=blank + _choices(type_), initial=chosen, empty_value=None, **options
        )
    if is_unit(type_):
        choices = partial(unit_choices, _MEASURES_OF.get(part.within, ()), is_optional=part.default is None)
        return forms.TypedChoiceField(choices=choices, initial=chosen, empty_value=None, **options)
    if isinstance(type_, inspect.CollectionType):
        assert isinstance(type_.item_type, inspect.LiteralType)
        return Ticks(choices=_choices(type_.item_type), initial=chosen, **options)
    if part.names or (isinstance(type_, inspect.StrType) and type_.pattern == values.ZONE.pattern):
        options["widget"] = suggesting(part.names.key if part.names else "zones")
    return _typed(part)(part, value, **options)


def unit_choices(measures: Iterable[str] = (), *, is_optional: bool = True) -> list[tuple[str, str]]:
    declared = Unit.objects.exclude(state=State.RETIRED).values_list("id", flat=True)
    units = dict.fromkeys([*measures, *BUILT_IN, *declared])
    return [("", "—")] * is_optional + [(unit, unit_name(unit)) for unit in units]


def worded(part: Part, value: Any) -> str:
    """One input's value, to be read."""
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if value == limits.EACH and (part.key in Selectors._fields or part.within == "labels"):
        return _("Each, counted apart")
    if isinstance(part.type, inspect.LiteralType):
        return value_name(value)
    if is_unit(part.type):
        return unit_name(value)
    if isinstance(part.type, inspect.CollectionType):
        return ", ".join(map(value_name, value))
    return _typed(part)(part, None).worded(value)


def _typed(part: Part) -> type[Typed]:
    match part.type:
        case inspect.IntType() if part.key.endswith("Ms"):
            return DurationInput
        case inspect.IntType() | inspect.FloatType():
            return NumberInput
        case inspect.StrType(pattern=values.MONEY.pattern):
            return MoneyInput
        case inspect.StrType():
            return TextInput
        case inspect.DateType():
            return DateInput
        case inspect.DateTimeType():
            return MomentInput
    raise TypeError(f"No input for {part.within}.{part.key}, a {part.type}")


def _choices(type_: inspect.LiteralType) -> list[tuple[str, str]]:
    return [(value, value_name(value)) for value in in_order(map(str, type_.values))]
