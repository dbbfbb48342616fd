"""One field's value to and from its cell. A list is `a, b`, and overrides are `acme=500; globex=20`.

A list of objects is each one's pairs: `priority=LOW; from=22:00 | priority=BACKGROUND; days=SAT, SUN`.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _
from msgspec import inspect

from apps.configuration import shapes
from apps.configuration.shapes import Untyped
from apps.configuration.sheets import formats, numbers
from apps.kernel.model.configured_limits import rate_field, rate_named
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Rate

Cell = str | Decimal
"""Text, empty or not; or a number that the spreadsheet itself holds as one."""

_QUOTED = r'"(?:[^"\\\0-\x1f]|\\["\\])*+"'
_PAIR = re.compile(rf'[\s;]*+({_QUOTED}|[^=;"]++)\s*+=[ \t]*+({_QUOTED}|[^;\n]*+)[\s;]*+')
_NO_NUMBERS = "none"
_TRUTHS = {"verdadeiro": "true", "sim": "true", "falso": "false", "não": "false"}


def written(value: Any, type_: inspect.Type) -> str | int | Decimal | None:
    if value == [] and _is_list_of_numbers(type_):
        return _NO_NUMBERS  # An empty cell would bring the default back.
    if value is None or value in ([], {}):
        return None
    if isinstance(value, bool):
        return json.dumps(value)
    if _is_rates(type_):
        return "; ".join(f"{rate_field(each['unit'], each['per']).name}={each['limit']}" for each in value)
    if types := _fields_of_items(type_):
        items = ({key: written(held, types[key]) for key, held in each.items()} for each in value)
        return " | ".join(
            "; ".join(f"{key}={text}" for key, text in each.items() if text is not None) for each in items
        )
    if isinstance(type_, inspect.CollectionType):
        return ", ".join(map(str, value))
    if isinstance(type_, inspect.DictType):
        write = numbers.unambiguous if _holds_numbers(type_) else _quoted
        return "; ".join(f"{_quoted(key)}={write(str(each))}" for key, each in value.items())
    if shapes.is_money(type_) or isinstance(value, float):
        return Decimal(numbers.unambiguous(str(value)))
    assert isinstance(value, str | int)
    return value


def typed_numbers(cell: Cell, type_: inspect.Type) -> Iterator[str]:
    """The numbers in it that were typed as text, which show the sheet's decimal mark."""
    if isinstance(cell, str) and _is_number(type_):
        yield cell
    elif isinstance(cell, str) and (_holds_numbers(type_) or _is_rates(type_)):
        yield from (pair.rpartition("=")[2].strip() for pair in cell.split(";"))


@dataclass
class Reader:
    """Reads one row's cells. `currencies` collects those that its amounts were marked with."""

    style: numbers.Style
    currencies: set[str] = field(default_factory=set)

    def value(self, cell: Cell, type_: inspect.Type) -> Any:
        if cell == "":
            return None
        if isinstance(cell, formats.Amount):
            if cell.currency and shapes.is_money(type_):
                self.currencies.add(cell.currency)
            elif cell.currency:
                return self.value(f"{cell.unit}{cell:f}", type_)
            elif shapes.is_money(type_):
                return self.value(f"{cell:f} {cell.unit}", type_)
        if isinstance(cell, Decimal):
            return cell if _is_number(type_) else self.value(f"{cell:f}", type_)
        if _is_rates(type_):
            return [self._rate(name, limit) for name, limit in pairs(cell).items()]
        if types := _fields_of_items(type_):
            items = (pairs(each.strip()) for each in cell.split("|") if each.strip())
            return [
                {key: self.value(text, types.get(key, inspect.StrType())) for key, text in each.items()}
                for each in items
            ]
        if _is_list_of_numbers(type_):
            cell = "" if cell.lower() == _NO_NUMBERS else cell.replace("%", "")
        if isinstance(type_, inspect.CollectionType):
            return [Untyped(each) for each in re.split(r"[,;\s]+", cell) if each]
        if isinstance(type_, inspect.DictType):
            return {key: self.value(each, shapes.bare(type_.value_type)) for key, each in pairs(cell).items()}
        if _is_number(type_):
            return self._number(cell, type_)
        if isinstance(type_, inspect.LiteralType):
            return re.sub(r"[\s-]", "_", cell)
        return Untyped(_TRUTHS.get(cell.lower(), cell) if isinstance(type_, inspect.BoolType) else cell)

    def _rate(self, name: str, limit: str) -> dict[str, str]:
        unit, per = rate_named(name)
        return {"unit": unit, "per": per, "limit": self._number(limit, inspect.IntType())}

    def _number(self, cell: str, type_: inspect.Type) -> Untyped:
        number, currency = numbers.without_currency(cell) if shapes.is_money(type_) else (cell, None)
        if currency:
            self.currencies.add(currency)
        return Untyped(numbers.plain(number, self.style, whole=isinstance(type_, inspect.IntType)))


def _is_number(type_: inspect.Type) -> bool:
    return isinstance(type_, inspect.IntType | inspect.FloatType) or shapes.is_money(type_)


def _is_list_of_numbers(type_: inspect.Type) -> bool:
    return isinstance(type_, inspect.CollectionType) and _is_number(shapes.bare(type_.item_type))


def _holds_numbers(type_: inspect.Type) -> bool:
    return isinstance(type_, inspect.DictType) and _is_number(shapes.bare(type_.value_type))


def _is_rates(type_: inspect.Type) -> bool:
    return isinstance(type_, inspect.CollectionType) and shapes.bare(type_.item_type) == shapes.type_of(Rate)


def _fields_of_items(type_: inspect.Type) -> dict[str, inspect.Type]:
    """Empty unless it is a list of objects."""
    item = shapes.bare(type_.item_type) if isinstance(type_, inspect.CollectionType) else None
    fields = item.fields if isinstance(item, inspect.StructType) else ()
    return {each.encode_name: shapes.bare(each.type) for each in fields}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if re.search(r'[=;"]|^\s|\s$', text) else text


def _unquoted(text: str) -> str:
    return str(json.loads(text.strip())) if re.fullmatch(_QUOTED, text.strip()) else text.strip()


def pairs(cell: str) -> dict[str, str]:
    found: dict[str, str] = {}
    position = 0
    while position < len(cell):
        pair = _PAIR.match(cell, position)
        if pair is None or not pair[2].strip():
            raise invalid(None, _("Expected pairs such as `acme=500; globex=20` or `project=apollo`."))
        key = _unquoted(pair[1])
        if key in found:
            raise invalid(None, _("'%s' appears twice.") % key[:100])
        found[key] = _unquoted(pair[2])
        position = pair.end()
    return found
