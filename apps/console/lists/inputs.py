"""The inputs of a list's filters, chosen by the shapes that its FilterSet declares."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from msgspec import inspect

from apps.configuration.kinds import KINDS
from apps.console.cells import state_name
from apps.console.forms.inputs import suggesting

MOST_TICKED = 12
_SUGGESTED = {
    "tenant": "tenants",
    "resource": "resources",
    "resource_id": "resources",
    "owner": "owners",
    "classification": "classifications",
    "assignee": "people",
}


class OneOfMany(forms.Select):
    def value_from_datadict(self, data: Any, files: object, name: str) -> Any:
        return data.getlist(name)


def widget_for(name: str, filter_: Any, worded: Mapping[str, object]) -> forms.Widget:
    """`worded` has words for its values, and at "" for giving none."""
    type_, takes_several = filter_.field.type, isinstance(filter_.field.type, inspect.CollectionType)
    choices: dict[str, Any] = {each: _name_of(each) for each in filter_.choices} | dict(worded)
    if isinstance(type_, inspect.BoolType):
        choices = {"True": _("Yes"), "False": _("No")}
    if takes_several and 0 < len(choices) <= MOST_TICKED:
        return forms.CheckboxSelectMultiple({"class": "choices"}, list(choices.items()))
    if choices:
        return (OneOfMany if takes_several else forms.Select)(None, list(({"": _("Any")} | choices).items()))
    if isinstance(type_, inspect.DateTimeType):
        return forms.TextInput({"type": "date"})
    if isinstance(type_, inspect.DictType):
        return forms.TextInput({"placeholder": "project=apollo; team=blue"})
    return suggesting(_SUGGESTED[name]) if name in _SUGGESTED else forms.TextInput()


def in_words(field: forms.BoundField) -> str:
    """What a filter is set to. Empty if it is not set."""
    worded = dict(getattr(field.field.widget, "choices", ()))
    given = field.data if isinstance(field.data, list) else [field.data]
    return ", ".join(str(worded.get(each, each)) for each in given if each)


def _name_of(value: str) -> str:
    return capfirst(str(KINDS[value].label)) if value in KINDS else state_name(value)
