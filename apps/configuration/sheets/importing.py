"""Turns a sheet into edits. An empty cell is the default; an absent column leaves its field as it is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from django.utils.translation import gettext as _

from apps.configuration import disclosure, rules, several, shapes
from apps.configuration.kinds import Kind
from apps.configuration.previews import preview
from apps.configuration.sheets import cells, numbers, tables
from apps.configuration.sheets.cells import Cell
from apps.configuration.sheets.columns import SHEET_KINDS, VERSION, Column, by_heading, squashed
from apps.configuration.sheets.tables import Table
from apps.configuration.steps import Edit
from apps.configuration.translating import translated
from apps.kernel.model.problems import Problem, invalid
from apps.kernel.model.schema import Entity
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import State

_SUMS = ("total", "totals", "totais", "subtotal", "sum", "soma")

_ID = ("id",)

Values = dict[tuple[str, ...], Any]
"""A row's values, by the path of their column."""
Layout = dict[int, Column]
"""A table's columns, by position."""


@dataclass
class Sheet:
    overwrites: bool = False
    """Even what has changed since it was exported."""
    edits: list[Edit] = field(default_factory=list)
    kinds: set[Kind] = field(default_factory=set)
    places: dict[str, tuple[Table, Layout, int]] = field(default_factory=dict)

    problems: list[Problem] = field(default_factory=list)
    faulty_ids: set[str] = field(default_factory=set)

    @contextmanager
    def located(self) -> Iterator[None]:
        """A problem with one of the edits comes out naming its cell and column."""
        try:
            yield
        except Problem as problem:
            several.raise_any(map(self._at_its_cell, several.each_of(problem)))

    def _at_its_cell(self, problem: Problem) -> Problem:
        row, _dot, inner = (problem.field or "").partition(".")
        if row not in self.places:
            return problem
        table, layout, number = self.places[row]
        at = (
            i
            for i, column in layout.items()
            if f"{inner or 'id'}.".replace("[", ".").startswith(f"{column.heading}.")
        )
        if (index := next(at, None)) is not None:
            place = f"{table.address(number, index)} ({layout[index].heading})"
        else:
            place = f"{table.address(number, min(layout))} ({inner})"
        return Problem(problem.status, problem.code, problem.detail, place)


def read(
    actor: Actor, content: bytes, filename: str, kind: Kind | None = None, *, overwrites: bool = False
) -> Sheet:
    """A table's kind comes from its tab's name, or else `kind`, its headings, or the file's name."""
    sheet = Sheet(overwrites)
    for table in tables.read(content, filename):
        held = _kind_of(table, filename, kind)
        sheet.kinds.add(held)
        _read_table(actor, sheet, table, held)
    if sheet.problems:
        with sheet.located():
            several.raise_any([*sheet.problems, *_problems_of_the_rest(actor, sheet)])
    if not sheet.places:
        raise invalid(None, _("The sheet has no rows under its header."))
    return sheet


def _problems_of_the_rest(actor: Actor, sheet: Sheet) -> list[Problem]:
    """What the sound rows would meet next, except for naming a row that is faulty."""
    try:
        preview(actor, sheet.edits)
    except Problem as problem:
        found = several.each_of(problem)
        return [each for each in found if sheet.faulty_ids.isdisjoint(re.findall("'([^']+)'", each.detail))]
    return []


def _kind_of(table: Table, filename: str, given: Kind | None) -> Kind:
    titled = [kind for kind in SHEET_KINDS if squashed(table.title) in (kind.key, kind.name)]
    if stated := next(iter(titled), given):
        return stated
    known = {kind: sum(squashed(cell) in by_heading(kind) for cell in table.header) for kind in SHEET_KINDS}
    fitting = [kind for kind in SHEET_KINDS if known[kind] == max(known.values())]
    named = [kind for kind in fitting if kind.name in filename.lower()]
    if len(named or fitting) > 1:
        raise invalid(None, _("Name the file or its tab after what it holds: resources, quotas or budgets."))
    return (named or fitting)[0]


def _layout(table: Table, kind: Kind) -> Layout:
    layout: Layout = {}
    problems: list[Problem] = []
    known = by_heading(kind)
    for index, heading in enumerate(table.header):
        if heading == "" or len(problems) >= several.MOST:
            continue
        address = table.address(table.header_number, index)
        column = known.get(squashed(heading))
        if column is None:
            nearest = known[get_close_matches(squashed(heading), known, n=1, cutoff=0)[0]].heading
            detail = _("Unknown column `%(heading)s`. The nearest known column is `%(nearest)s`.")
            problems.append(invalid(address, detail % {"heading": str(heading)[:100], "nearest": nearest}))
        elif column in layout.values():
            problems.append(invalid(address, _("'%s' appears twice.") % column.heading))
        else:
            layout[index] = column
    several.raise_any(problems)
    return layout


def _read_table(actor: Actor, sheet: Sheet, table: Table, kind: Kind) -> None:
    layout = _layout(table, kind)
    typed = (
        number
        for row in table.rows.values()
        for index, cell in enumerate(row)
        if cell and index in layout
        for number in cells.typed_numbers(cell, layout[index].type)
    )
    style = numbers.style_of(typed, table.usual_mark)
    known = access.visible(actor, kind.model).in_bulk()
    stored = {id_: row for id_, row in known.items() if row.state != State.RETIRED}
    editable = set(access.visible(actor, kind.model, "owner").values_list("id", flat=True))

    def edit_of(number: int, row: list[Cell], path: str) -> Edit | None:
        _check_width(table, layout, number, row)
        reader = cells.Reader(style)
        values = _values(reader, layout, row, path)
        version = values.pop(VERSION.path, None)
        exported_version = version and shapes.read(version, int, shapes.joined(path, VERSION.heading))
        old = stored.get(values[_ID])
        shown = disclosure.shown(actor, old) if old else None
        entity = _entity(kind, shown, values, path)
        _check_currencies(entity, reader.currencies, path)
        if entity != shown:
            is_outdated = entity.id in known and exported_version not in (None, known[entity.id].version)
            if is_outdated and not sheet.overwrites:
                raise _outdated(entity.id, path)
            faults = rules.faults_alone(entity)
            several.raise_any(invalid(shapes.joined(path, each.field), each.detail) for each in faults)
        # An export includes the shared objects that its reader cannot edit. Left alone, they are no edit.
        elif old and old.id not in editable:
            return None
        return Edit(kind, entity.id, entity, version=old.version if old else None, path=path)

    for number, row in table.rows.items():
        path = f"rows[{len(sheet.places)}]"
        sheet.places[path] = table, layout, number
        try:
            sheet.edits += filter(None, [edit_of(number, row, path)])
        except Problem as problem:
            sheet.problems.append(problem)
            sheet.faulty_ids.update(
                str(cell) for i, cell in enumerate(row) if i in layout and layout[i].path == _ID
            )
        if len(sheet.problems) >= several.MOST:
            with sheet.located():
                several.raise_any(sheet.problems)


def _outdated(id_: str, path: str) -> Problem:
    detail = _(
        "%(id)s was changed or retired after this sheet was exported."
        " Export it again, or empty this cell to overwrite it."
    )
    return Problem(409, "STALE_EDIT", detail % {"id": id_}, shapes.joined(path, VERSION.heading))


def _check_width(table: Table, layout: Layout, number: int, row: list[Cell]) -> None:
    for index, cell in enumerate(row):
        if cell != "" and index not in layout:
            raise invalid(table.address(number, index), _("This cell has no heading above it."))
    if not table.title and len(row) <= max(layout):
        # In a CSV that was cut short, the missing cells would read as "no limit".
        raise invalid(table.address(number, len(row)), _("This row has fewer cells than the header."))


def _values(reader: cells.Reader, layout: Layout, row: list[Cell], path: str) -> Values:
    values: Values = {}
    problems = []
    for index, column in layout.items():
        try:
            values[column.path] = reader.value(row[index] if index < len(row) else "", column.type)
        except Problem as problem:
            problems.append(invalid(shapes.joined(path, column.heading), translated(problem.detail)))
    several.raise_any(problems)
    return values


def _entity(kind: Kind, old: Entity | None, values: Values, path: str) -> Entity:
    if old is None and squashed(values[_ID]) in _SUMS:
        raise invalid(path, _("This looks like a row of totals. Remove it."))
    data = shapes.as_data(old) if old else {}
    for keys, value in values.items():
        _overwrite(data, keys, value)
    return shapes.read(data, kind.shape, path)


def _overwrite(data: dict[str, Any], keys: tuple[str, ...], value: Any) -> None:
    """A cell replaces its field whole. A group with nothing left in it, such as `cost`, goes too."""
    key, inner = keys[0], keys[1:]
    if inner:
        group = data.get(key, {})
        _overwrite(group, inner, value)
        value = group or None
    if value is None:
        data.pop(key, None)
    else:
        data[key] = value


def _check_currencies(entity: Entity, marked: set[str], path: str) -> None:
    currency = getattr(getattr(entity, "cost", entity), "currency", None)
    for other in marked - {currency}:
        detail = _("An amount in this row is marked as %(other)s, but its currency is %(currency)s.")
        raise invalid(path, detail % {"other": other, "currency": currency})
