"""Adding amounts to every grain of a roll-up, in one statement."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import connection
from django.db.models import JSONField

from apps.admission.storage.columns import arrays, documents
from apps.insights.models import RollUp
from apps.insights.rollups.grains import FRESH, QUARTER_HOUR

Amounts = Mapping[tuple[Any, ...], Mapping[str, Any]]
"""By a time and the model's keys."""

_THIS_QUARTER = QUARTER_HOUR.floor_sql.replace("starts_at", "now()")


def add(model: type[RollUp], amounts: Amounts) -> None:
    rows = [
        (*key, *(sums.get(name, 0) for name in model.sums), *map(sums.get, model.sums_by_name))
        for key, sums in amounts.items()
    ]
    add_rows(model, rows)


def add_rows(model: type[RollUp], rows: list[tuple[Any, ...]]) -> None:
    """Each has a time, the keys, the sums and the sums by name."""
    if not rows:
        return
    times, *others = zip(*rows, strict=True)
    selected, given, arguments = ["starts_at"], ["to_timestamp(unnest(%s::bigint[]) / 1000.0)"], arrays(times)
    names = (*model.keys, *model.sums, *model.sums_by_name)
    for name, column in zip(names, others, strict=True):
        field: Any = model._meta.get_field(name)
        if isinstance(field, JSONField | ArrayField):
            given.append("string_to_table(%s, chr(10), 'null')::jsonb")
            arguments.append(documents(column))
        else:
            given.append(f"unnest(%s::{field.db_type(connection)}[])")
            arguments += arrays(column)
        listed = f'ARRAY(SELECT jsonb_array_elements_text("{name}")) AS ' * isinstance(field, ArrayField)
        selected.append(f'{listed}"{name}"')
    source = (
        f"(SELECT {', '.join(selected)} FROM (SELECT {', '.join(given)}) sent (starts_at, {columns(names)}))"
    )
    with connection.cursor() as cursor:
        cursor.execute(statement(model, source), [each.decode() for each in arguments])


def statement(model: type[RollUp], source: str) -> str:
    """`source` has the model's keys and sums, and a time in `starts_at`."""
    grains = ", ".join(f"('{each.name}', {each.floor_sql})" for each in model.grains)
    if not model.has_fresh_rows:
        return _statement(model, source, f"VALUES {grains}")
    is_fresh = f"starts_at >= {_THIS_QUARTER}"
    either = (
        f"SELECT '{FRESH}', {QUARTER_HOUR.floor_sql} WHERE {is_fresh}"
        f" UNION ALL SELECT * FROM (VALUES {grains}) past WHERE NOT {is_fresh}"
    )
    return _statement(model, source, either)


def ripening(model: type[RollUp], most: int) -> str:
    """Moves so many fresh rows, of quarters that have ended, into every grain."""
    table = model._meta.db_table
    ripe = f"SELECT ctid FROM {table} WHERE grain = '{FRESH}' AND starts_at < {_THIS_QUARTER} LIMIT {most:d}"
    taken = f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({ripe})) RETURNING *"
    return f"WITH taken AS ({taken}) {statement(model, 'taken')}"


def moving(model: type[RollUp], where: str, key: str, value: str) -> str:
    """Gives one key of those rows another value, adding them to any rows that have it already."""
    kept = columns(["grain", "starts_at", *model.keys, *model.sums, *model.sums_by_name])
    changed = kept.replace(f'"{key}"', f'{value} AS "{key}"')
    taken = f"DELETE FROM {model._meta.db_table} WHERE {where} RETURNING {changed}"
    return f"WITH taken AS ({taken}) {_statement(model, 'taken', 'VALUES (grain, starts_at)')}"


def _statement(model: type[RollUp], source: str, grains: str) -> str:
    table, keys = model._meta.db_table, columns(model.keys)
    sums = [*(f"sum({name})" for name in model.sums), *map(summed_by_name, model.sums_by_name)]
    updates = [
        *(f"{name} = {table}.{name} + excluded.{name}" for name in model.sums),
        *(f"{name} = {_added(f'{table}.{name}', f'excluded.{name}')}" for name in model.sums_by_name),
    ]
    return f"""
        INSERT INTO {table} (grain, starts_at, digest, {keys}, {columns([*model.sums, *model.sums_by_name])})
        SELECT each.name, each.start,
            encode(substr(sha256(convert_to(ROW({keys})::text, 'UTF8')), 1, 16), 'hex')::uuid,
            {keys}, {", ".join(sums)}
        FROM {source} source, LATERAL ({grains}) each (name, start)
        GROUP BY each.name, each.start, {keys}
        ON CONFLICT (grain, starts_at, digest) DO UPDATE SET {", ".join(updates)}
    """


def summed_by_name(column: str, factor: str = "1") -> str:
    """An aggregate: the sum of JSON objects of numbers, each times its row's `factor`. NULL if all are 0."""
    stated = f"FILTER (WHERE {column} IS NOT NULL)"
    rows = f"array_agg({column}) {stated}, array_agg({factor}) {stated}"
    return f"CASE WHEN count({column}) > 0 THEN {_total(rows)} END"


def _added(first: str, second: str) -> str:
    both = _total(f"ARRAY[{first}, {second}], ARRAY[1, 1]")
    return f"CASE WHEN {second} IS NULL THEN {first} ELSE {both} END"


def _total(objects_and_factors: str) -> str:
    return f"""(
        SELECT jsonb_object_agg(key, total) FROM (
            SELECT key, sum(factor * value::numeric) AS total
            FROM unnest({objects_and_factors}) term (object, factor), jsonb_each(object) GROUP BY key
        ) totals WHERE total <> 0
    )"""


def columns(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
