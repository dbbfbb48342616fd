"""Between what people write and the Structs. The file, the API, forms and sheets all read through here."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any, TypeVar

import msgspec
from django.utils.translation import gettext as _
from msgspec import Struct, inspect

from apps.configuration.translating import translated
from apps.kernel.model.money import to_decimal, to_nanos
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import MEASURES
from apps.kernel.model.validation import explain
from apps.kernel.model.values import CLOCK_TIME, CURRENCY, MONEY, UNIT

Shaped = TypeVar("Shaped")

_NUMBER = re.compile(r"[+-]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_MAY_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_GROUPED = re.compile(r"[0-9]+([.,'’\s][0-9]+){1,6}")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Untyped(str):
    """Unquoted text, from YAML or a cell. Its field decides what it is, so `007` can be an id."""

    __slots__ = ()


class Unquoted(Untyped):
    """From a YAML or JSON file, where nothing says which decimal mark its writer is used to."""

    __slots__ = ()


def read(data: Any, shape: type[Shaped], path: str = "") -> Shaped:
    """Enumerated values may have any letter case, money may be a number, and null means omitted.

    `path` starts the field of any problem.
    """
    normalised = _normalised(data, type_of(shape), path)
    try:
        return msgspec.convert(normalised, shape)
    except msgspec.ValidationError as error:
        problem = explain(error, shape, normalised)
        raise invalid(joined(path, problem.field) or None, translated(problem.detail)) from error


def as_data(value: Any) -> Any:
    """As JSON, without the fields that have their default."""
    return _dumped(value, lambda held, default: held != default)


def in_full(value: Any) -> Any:
    """As JSON, with defaults spelled out. Only what has no value is left out."""
    return _dumped(value, lambda held, default: held is not None)


def flattened(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"capacity": {"dailyLimit": 5}}` becomes `{"capacity.dailyLimit": 5}`. Lists stay whole."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def merged(data: Any, patch: Any) -> Any:
    """JSON Merge Patch, except that nulls stay for `read`, so that a misspelt key is still an error."""
    if not isinstance(patch, Mapping) or not isinstance(data, Mapping):
        return patch
    return {**data, **{key: merged(data.get(key), value) for key, value in patch.items()}}


def joined(path: str, field: str | None) -> str:
    return ".".join(filter(None, (path, field)))


def type_of(shape: Any) -> inspect.Type:
    return bare(_type_info(shape))


def bare(type_: inspect.Type) -> inspect.Type:
    """Without its metadata or its `| None`."""
    if isinstance(type_, inspect.Metadata):
        return bare(type_.type)
    if isinstance(type_, inspect.UnionType):
        kept = [each for each in type_.types if not isinstance(each, inspect.NoneType)]
        return bare(kept[0]) if len(kept) == 1 else type_
    return type_


def is_money(type_: inspect.Type) -> bool:
    return isinstance(type_, inspect.StrType) and type_.pattern == MONEY.pattern


def is_unit(type_: inspect.Type) -> bool:
    return isinstance(type_, inspect.StrType) and type_.pattern == UNIT.pattern


_type_info = cache(inspect.type_info)


@cache
def _members(shape: type[Struct]) -> dict[str, inspect.Type]:
    return {field.encode_name: bare(field.type) for field in _type_info(shape).fields}  # type: ignore[attr-defined]


@cache
def _defaults(shape: type[Struct]) -> list[tuple[str, str, Any]]:
    return [
        (
            each.name,
            each.encode_name,
            each.default_factory() if callable(each.default_factory) else each.default,
        )
        for each in msgspec.structs.fields(shape)
    ]


def _dumped(value: Any, keeps: Callable[[Any, Any], bool]) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Struct):
        return {
            key: _dumped(held, keeps)
            for name, key, default in _defaults(type(value))
            if keeps(held := getattr(value, name), default)
        }
    if isinstance(value, tuple):
        return [_dumped(each, keeps) for each in value]
    if isinstance(value, dict):
        return {key: _dumped(value[key], keeps) for key in sorted(value)}
    return msgspec.to_builtins(value)


def _normalised(value: Any, expected: inspect.Type | None, path: str) -> Any:
    """Follows the type, not the data, so its depth is bounded. What it cannot mend it leaves for msgspec."""
    if isinstance(value, Mapping) and isinstance(expected, inspect.StructType):
        members = _members(expected.cls)
        return {
            _text(key, path): _normalised(each, members.get(key), joined(path, key))
            for key, each in value.items()
            if each is not None or key not in members
        }
    if isinstance(value, Mapping) and isinstance(expected, inspect.DictType):
        return {
            _text(key, path): _normalised(each, bare(expected.value_type), path)
            for key, each in value.items()
            if each is not None
        }
    if isinstance(value, list | tuple) and isinstance(expected, inspect.CollectionType):
        return [_normalised(each, bare(expected.item_type), f"{path}[{i}]") for i, each in enumerate(value)]
    if isinstance(value, str | int | float | Decimal) and not isinstance(value, bool):
        return _scalar(value, expected, path)
    return value


def _scalar(value: str | int | float | Decimal, expected: inspect.Type | None, path: str) -> Any:
    if isinstance(expected, inspect.UnionType):  # A number or a word, such as a time or PROPOSED.
        meant = inspect.LiteralType if _number(value) is None else inspect.IntType
        expected = next((each for each in map(bare, expected.types) if isinstance(each, meant)), expected)
    if isinstance(value, Unquoted) and expected:
        _check_marks(value, expected, path)
    if isinstance(expected, inspect.StrType):
        return _string(value, expected, path)
    if isinstance(value, Untyped) or not isinstance(value, str):
        if isinstance(expected, inspect.BoolType) and str(value).lower() in _TRUTHS:
            return _TRUTHS[str(value).lower()]
        if isinstance(expected, inspect.IntType | inspect.FloatType):
            number = _number(value)
            if number is None:
                raise invalid(path, _("Expected a number of at most 16 digits."))
            return int(number) if number == number.to_integral_value() else float(number)
    if not isinstance(value, str):
        return value
    if isinstance(expected, inspect.IntType | inspect.FloatType) and _number(value) is not None:
        raise invalid(path, _("Expected a number, not text. Remove the quotation marks."))
    if isinstance(expected, inspect.DateType) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise invalid(path, _("Expected a date written as 2027-12-25."))
    if isinstance(expected, inspect.LiteralType):
        return next((each for each in expected.values if str(each).lower() == value.lower()), "?")
    return _text(value, path)


def _check_marks(text: str, expected: inspect.Type, path: str) -> None:
    """Prices and ratios often have three decimal places. A count never has, and a limit of money hardly."""
    is_count = isinstance(expected, inspect.IntType)
    if not (is_count or is_money(expected) or isinstance(expected, inspect.FloatType)):
        return
    if _MAY_BE_THOUSANDS.fullmatch(text):
        if is_count or text.endswith("000") or (is_money(expected) and "cost" not in path.split(".")):
            small = text.rstrip("0").rstrip(".") if text.endswith("0") else f"{text}0"
            readings = {"cell": text, "large": text.replace(".", ""), "small": small}
            raise invalid(
                path, _("'%(cell)s' can be read in two ways. Type %(large)s or %(small)s.") % readings
            )
    elif _GROUPED.fullmatch(text) and not _NUMBER.fullmatch(text):
        raise invalid(path, _("Write a number with a decimal point and no grouping, such as 1000 or 0.01."))


def _string(value: str | int | float | Decimal, expected: inspect.StrType, path: str) -> Any:
    if is_money(expected):
        number = _number(value)
        amount = "" if number is None else f"{number:f}"
        amount = amount.rstrip("0").rstrip(".") if "." in amount else amount
        return to_decimal(to_nanos(amount)) if re.match(str(MONEY.pattern), amount) else amount
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, str):
        return value
    if expected.pattern == CURRENCY.pattern or (is_unit(expected) and value.upper() in MEASURES):
        value = value.upper()
    elif expected.pattern == CLOCK_TIME.pattern and (time := re.fullmatch(r"(\d\d?:\d\d)(:00)?", value)):
        value = time[1].zfill(5)
    return _text(value, path)


def _number(value: str | int | float | Decimal) -> Decimal | None:
    """None unless it is finite and of a size that is safe to write out."""
    if isinstance(value, str) and (len(value) > 100 or not _NUMBER.fullmatch(value)):
        return None
    try:
        number = Decimal(repr(value) if isinstance(value, float) else value)
    except InvalidOperation:
        return None
    return number if number.is_finite() and -30 < number.adjusted() < 16 else None


def _text(value: Any, path: str) -> Any:
    if not isinstance(value, str):
        return value
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise invalid(path or None, _("Expected valid Unicode text."))
    return str(value)
