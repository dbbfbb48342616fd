"""A ledger line's workflow, execution and labels, in SQL.

No turn writes them to a record: they are read from its admission's request. A compact line, and a sum that
retention carries forward, have no admission. They keep them in `detail`, under the same keys; but a line's
execution has a column.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from django.db.models import BooleanField, Model, QuerySet
from django.db.models.expressions import RawSQL
from psycopg import sql

from apps.kernel.model.admission import Admission
from apps.kernel.model.limits import Limit
from apps.kernel.model.selectors import UNMARKED, Selectors
from apps.kernel.model.values import LABEL_PREFIX

_Row = TypeVar("_Row", bound=Model)
_REQUEST = f"body::json -> {Admission.__struct_fields__.index('request')}"


def selected_by(limits: Iterable[Limit]) -> list[str]:
    return sorted({name for limit in limits for name in limit.marks})


def values(names: list[str], record: str) -> str:
    """An array of the record's values of these marks."""
    if not names:
        return "NULL::text[]"
    return _from_request(f"ARRAY[{', '.join(_value(name, record) for name in names)}]", record)


def whose(unmarked: Sequence[Any], names: list[str], values: list[str | None] | None) -> Selectors:
    """From a row's first selectors, and its `values` of the named marks."""
    if not values:
        return Selectors(*unmarked)
    return Selectors.from_names(dict(zip([*UNMARKED, *names], [*unmarked, *values], strict=True)))


def carried(record: str, keeps_execution: str) -> str:
    """The `detail` of the sum that the record goes into."""
    kept = f"""jsonb_build_object(
        'workflowId', asked -> 'workflowId', 'labels', asked -> 'labels',
        'executionId', CASE WHEN {keeps_execution} THEN {_value("execution", record)} END
    )"""
    return _from_request(f"nullif(jsonb_strip_nulls({kept}), '{{}}')::text", record)


def labels(admission: str, record: str | None = None) -> str:
    """As jsonb, or null."""
    return _if_named("labels", "nullif(({} ->> 'labels')::jsonb, '{{}}')", admission, record)


def workflow(admission: str, record: str) -> str:
    return _if_named("workflowId", "{} ->> 'workflowId'", admission, record)


def booked_kind(admission: str, record: str) -> str:
    return _if_named("booking", "{} #>> '{{references,booking,kind}}'", admission, record)


def label(labels: str, name: str) -> str:
    """The value of the selector `name` in that jsonb; empty if it has none."""
    return f"""coalesce({labels} ->> {sql.quote(name.removeprefix(LABEL_PREFIX))}, '') COLLATE "C" """


def labelled(admissions: QuerySet[_Row], wanted: Mapping[str, str]) -> QuerySet[_Row]:
    """Those that have all these labels."""
    if not wanted:
        return admissions
    has_them = f"{labels('admission_admission')} @> %s::jsonb"
    return admissions.filter(RawSQL(has_them, [json.dumps(wanted)], BooleanField()))


def _from_request(expression: str, record: str) -> str:
    request = f"SELECT {_REQUEST} FROM admission_admission WHERE id = {record}.admission_id"
    return (
        f"(SELECT {expression} FROM (SELECT coalesce(({request}), {record}.detail::json) OFFSET 0) q (asked))"
    )


def _if_named(key: str, expression: str, admission: str, record: str | None) -> str:
    """Most requests lack the key, and are not parsed."""
    places = {f"{admission}.body": f"{admission}.{_REQUEST}"}
    if record:
        places[f"{record}.detail"] = f"{record}.detail::json"
    cases = (
        f"""WHEN strpos({text}, '"{key}":') > 0 THEN {expression.format(request)}"""
        for text, request in places.items()
    )
    return f"CASE {' '.join(cases)} END"


def _value(name: str, record: str) -> str:
    label = name.removeprefix(LABEL_PREFIX)
    value = f"asked #>> {sql.quote([f'{name}Id'] if label == name else ['labels', label])}"
    return f'coalesce({value}, {record}.execution_id COLLATE "default")' if name == "execution" else value
