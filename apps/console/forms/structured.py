"""A form for any Struct of the schema. Inputs are named by their path, such as `resources[0].quantity`."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from apps.configuration.shapes import joined
from apps.console.forms import refusals, usual
from apps.console.forms.inputs import MoneyInput, PairsInput, field_for
from apps.console.forms.outline import Part
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import Cost

_MOST_ROWS = 50


@dataclass
class Input:
    template: ClassVar = "console/form/input.html"
    form: forms.Form
    part: Part
    path: str

    @property
    def bound(self) -> forms.BoundField:
        return self.form[self.path]

    @property
    def is_set(self) -> bool:
        shown = self.bound.value()
        return shown not in (None, "", []) and str(shown) != str(self.part.default)

    def is_blank(self) -> bool:
        return self.path not in self.form.errors and self.form.cleaned_data[self.path] in (
            None,
            self.part.default,
        )

    def read(self) -> Any:
        value = self.form.cleaned_data.get(self.path)
        if value is None and self.part.required and self.path not in self.form.errors:
            self.form.add_error(self.path, _("This is required."))
        return value


@dataclass
class Group:
    """An optional group has a switch, since "none" and "all defaults" are different things."""

    template: ClassVar = "console/form/group.html"
    form: forms.Form
    part: Part
    path: str
    nodes: list["Node"]

    @property
    def switch(self) -> forms.BoundField | None:
        return self.form[self.path] if self.part.nullable else None

    @property
    def is_row(self) -> bool:
        return self.path.endswith("]")

    @property
    def is_set(self) -> bool:
        return bool(self.switch.value()) if self.switch is not None else any(n.is_set for n in self.nodes)

    @cached_property
    def placed(self) -> list["Placed"]:
        """Single inputs first. What has a value or an error is never folded."""
        chosen = self.form["type"].value() if "type" in self.form.fields else None
        faulty = [f"{name}.".replace("[", ".[") for name in self.form.errors]
        found = []
        for place, node in enumerate(sorted(self.nodes, key=lambda each: not isinstance(each, Input))):
            types = usual.types_asking_for(node.part, self.part, is_row=self.is_row)
            path = f"{node.path}.".replace("[", ".[")
            stays = types == usual.ANY or node.is_set or any(each.startswith(path) for each in faulty)
            found.append(
                Placed(node, place, stays or chosen in types, "" if stays else " ".join(sorted(types)))
            )
        return found

    @property
    def folds(self) -> bool:
        return not all(each.is_shown for each in self.placed)

    def is_blank(self) -> bool:
        if self.part.nullable:
            return not self.form.cleaned_data[self.path]
        return all(node.is_blank() for node in self.nodes)

    def read(self) -> dict[str, Any] | None:
        if self.part.nullable and self.is_blank():
            for name in [name for name in self.form.errors if name.startswith(f"{self.path}.")]:
                del self.form.errors[name]
            return None
        values = ((node.part, node.read()) for node in self.nodes)
        return {part.key: value for part, value in values if value not in (None, part.default)}


@dataclass
class Rows:
    template: ClassVar = "console/form/rows.html"
    form: forms.Form
    part: Part
    path: str
    rows: list["Node"]
    token: str
    next_index: int
    blank: "Node"
    kept: list["Node"] = field(default_factory=list)

    @property
    def is_set(self) -> bool:
        shown = [str(row.bound.value()) if isinstance(row, Input) else row for row in self.rows]
        return shown != list(map(str, self.part.default or ()))

    def is_blank(self) -> bool:
        return all(row.is_blank() for row in self.rows)

    def read(self) -> list[Any] | dict[str, Any] | None:
        self.kept = [row for row in self.rows if not row.is_blank()]
        values = [row.read() for row in self.kept]
        if not values and self.part.required:
            self.form.add_error(None, _("%(label)s: add at least one.") % {"label": self.part.label})
        if not values and self.part.nullable:
            return None
        if not self.part.is_mapping:
            return values
        mapping = {}
        for row, entry in zip(self.kept, values, strict=True):
            assert isinstance(entry, dict)
            if "key" in entry and entry["key"] in mapping:
                self.form.add_error(f"{row.path}.key", _("This is listed twice."))
            mapping[entry.get("key", "")] = entry.get("value")
        return mapping


Node = Input | Group | Rows


@dataclass
class Placed:
    """`types` are those of resource that unfold it, if the choice of one may still move it."""

    node: Node
    place: int
    is_shown: bool
    types: str


class StructForm(forms.Form):
    """`value` is the object as a file holds it: the one to show, and once the form is valid the one typed."""

    def __init__(
        self, part: Part, value: dict[str, Any] | None = None, data: QueryDict | None = None
    ) -> None:
        super().__init__(data)
        self.value = value or {}
        root = _node(self, part, "", self.value)
        assert isinstance(root, Group)
        self.root = root
        priced_in = next((self[each] for each in ("currency", "cost.currency") if each in self.fields), None)
        if priced_in is not None:
            self.price_in({(priced_in.value() or Cost().currency).strip().upper()})

    def price_in(self, currencies: set[str]) -> None:
        """Its amounts may carry their currency's sign, unless they stand for several currencies."""
        for each in self.fields.values():
            if isinstance(each, MoneyInput) and len(currencies) == 1:
                [each.currency] = currencies

    def clean(self) -> None:
        self.value = self.root.read() or {}

    def blame(self, problem: Problem) -> None:
        """Shows a refusal beside the input that it names, or above the form."""
        node: Node | None = self.root
        for step in re.findall(r"[^.\[\]]+", problem.field or ""):
            if isinstance(node, Group):
                node = next((each for each in node.nodes if each.part.key == step), None)
            elif isinstance(node, Rows) and step.isdigit() and int(step) < len(node.kept):
                node = node.kept[int(step)]
        if isinstance(node, Input):
            self.add_error(node.path, problem.detail)
        elif node and node.path:
            self.add_error(None, f"{node.part.label}: {problem.detail}")
        else:
            self.add_error(None, refusals.located(problem.field, problem.detail))


def _node(form: forms.Form, part: Part, path: str, value: Any) -> Node:
    if part.is_mapping and (path in form.data if form.is_bound else len(value or ()) > _MOST_ROWS):
        form.fields[path] = PairsInput(part, value or {})
        return Input(form, part, path)
    if part.item is not None:
        return _rows(form, part, path, part.default if value is None else value)
    if part.children is None:
        form.fields[path] = field_for(part, value)
        return Input(form, part, path)
    if part.nullable:
        form.fields[path] = forms.BooleanField(label=part.label, required=False, initial=value is not None)
    nodes = [_node(form, each, joined(path, each.key), (value or {}).get(each.key)) for each in part.children]
    return Group(form, part, path, nodes)


def _rows(form: forms.Form, part: Part, path: str, value: Any) -> Rows:
    assert part.item
    shown = dict(enumerate(part.rows_of(value)))
    if form.is_bound:
        row_name = re.compile(rf"{re.escape(path)}\[(0|[1-9][0-9]{{0,5}})\]")
        indexes = sorted({int(match[1]) for name in form.data if (match := row_name.match(name))})
    else:
        indexes = list(shown) or [0] * part.required
    rows = [_node(form, part.item, f"{path}[{index}]", shown.get(index)) for index in indexes]
    token = f"__row{path.count('[')}__"
    blank = _node(forms.Form(), part.item, f"{path}[{token}]", None)
    return Rows(form, part, path, rows, token, max([*indexes, *shown], default=-1) + 1, blank)
