"""Charges and admissions' lines name their units, where they had a place for each kind of token.

`is_measured` moves up to follow `charged`, so that the defaults between them need not be stored.
"""

import json
from typing import Any

from django.db import migrations, models

from apps.audit import progress

_LINES, _REPORT, _CHARGED, _RECONCILIATION, _IS_MEASURED = 15, 21, 22, 23, 41
_ONLY_IN_REPORTS = ("cacheWriteTokens", "longCacheWriteTokens", "searches")
_AT_ONCE = 2000

# Changing the column's type rewrites the table in one pass, and leaves it append-only throughout.
_CHARGES = """
CREATE FUNCTION pg_temp.named_charges(charges text) RETURNS text STRICT LANGUAGE sql AS $$
    SELECT '[' || coalesce(string_agg(
        '{' || concat_ws(',',
            '"on":' || (c -> 0)::text,
            '"times":' || nullif(c ->> 1, '1'),
            '"nanos":' || nullif(c ->> 5, '0'),
            '"in":' || (c -> 6)::text,
            '"used":{' || nullif(concat_ws(',',
                '"inputTokens":' || nullif(c ->> 2, '0'),
                '"outputTokens":' || nullif(c ->> 3, '0'),
                '"cachedTokens":' || nullif(c ->> 4, '0')
            ), '') || '}'
        ) || '}', ',' ORDER BY place
    ), '') || ']'
    FROM jsonb_array_elements(charges::jsonb) WITH ORDINALITY old (c, place)
$$;
ALTER TABLE admission_record
    ALTER charges TYPE text USING pg_temp.named_charges(charges), ALTER requests TYPE numeric(100, 0);
DROP FUNCTION pg_temp.named_charges;
"""


def name_units_in_bodies(apps: Any, schema_editor: Any) -> None:
    after = None
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM admission_admission")
        progress.begin("Naming the units in admissions", cursor.fetchone()[0])
        while True:
            cursor.execute(
                "SELECT id, body FROM admission_admission WHERE %s::uuid IS NULL OR id > %s ORDER BY id LIMIT %s",
                [after, after, _AT_ONCE],
            )
            if not (rows := cursor.fetchall()):
                progress.begin("Migrating")
                return
            after = rows[-1][0]
            progress.advance(len(rows))
            cursor.execute(
                "UPDATE admission_admission a SET body = new.body"
                " FROM unnest(%s::uuid[], %s::text[]) new (id, body) WHERE a.id = new.id AND a.body <> new.body",
                [[id_ for id_, _ in rows], [_body(body) for _, body in rows]],
            )


def _body(text: str) -> str:
    fields = json.loads(text)
    for place in (_LINES, _CHARGED):
        if len(fields) > place and fields[place]:
            fields[place] = [_line(line) for line in fields[place]]
    if len(fields) > _CHARGED and fields[_CHARGED]:
        _add_reported(fields[_CHARGED], _usage_charged(dict(enumerate(fields))))
    if len(fields) > _RECONCILIATION:
        fields.insert(_RECONCILIATION, len(fields) > _IS_MEASURED and fields.pop(_IS_MEASURED))
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def _usage_charged(fields: dict[int, Any]) -> list[dict[str, Any]]:
    """A reconciliation with no usage of its own kept a charge that was measured."""
    last = fields.get(_RECONCILIATION)
    if not last or (not last.get("usage") and fields.get(_IS_MEASURED)):
        last = fields[_REPORT] or {}
    return list(last.get("usage", ()))


def _add_reported(charged: list[Any], usage: list[dict[str, Any]]) -> None:
    """These were paid for, but had no place in a line. Without them a correction would refund them."""
    for entry in usage:
        for resource, _, asked, *_, amounts in (line[:8] for line in charged):
            if entry["resourceId"] == resource if entry.get("resourceId") else asked:
                for unit in filter(entry.get, _ONLY_IN_REPORTS):
                    amounts[unit] = amounts.get(unit, 0) + entry[unit]


def _line(old: list[Any]) -> list[Any]:
    """Defaults at its end were left out."""
    old = old + [None, 0, 0, 0, 0, "", None, 0, 0, 0, 0, 0][len(old) :]
    amounts = _without_zeros(inputTokens=old[7], outputTokens=old[8], cachedTokens=old[9])
    price = None if old[6] is None else _price(old[6])
    return [*old[:6], price, amounts, *(old[10:] if any(old[10:]) else ())]


def _price(old: list[Any]) -> list[Any]:
    request, *_, search, long_above, long = _whole_price(old)
    return [request, _rates(old, search), long_above, None if long is None else _rates(long, search)]


def _rates(old: list[Any], search: int) -> dict[str, int]:
    _, input_, output, cached, write, long_write, *_ = _whole_price(old)
    return _without_zeros(
        inputTokens=input_,
        outputTokens=output,
        cachedTokens=cached - input_,
        cacheWriteTokens=write,
        longCacheWriteTokens=long_write,
        searches=search * 10**6,
    )


def _whole_price(old: list[Any]) -> list[Any]:
    return old + [0, 0, 0, 0, 0, 0, 0, 0, None][len(old) :]


def _without_zeros(**amounts: int) -> dict[str, int]:
    return {unit: amount for unit, amount in amounts.items() if amount}


class Migration(migrations.Migration):
    dependencies = [("admission", "0003_counters_on_demand")]

    operations = [
        migrations.RunPython(lambda *_: progress.begin("Naming the units in records")),
        migrations.RunSQL(
            [_CHARGES],
            state_operations=[
                migrations.AlterField(
                    "record", "requests", models.DecimalField(decimal_places=0, max_digits=100, null=True)
                )
            ],
        ),
        migrations.AddField("record", "unconfirmed", models.TextField(null=True)),
        migrations.AddIndex(
            "record",
            models.Index(
                name="record_unconfirmed", fields=["tenant"], condition=models.Q(unconfirmed__isnull=False)
            ),
        ),
        migrations.RunPython(name_units_in_bodies),
    ]
