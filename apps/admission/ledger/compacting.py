"""Replacing an old admission's row and steps with a line: who, when, what, how it ended, the charge.

The line is its last record, and each that charged, with what reports would have read from its row. So the
ledger stays whole, and nothing that adds it up can tell. Work that is open, is to be reconciled or has
needed confirming keeps everything; its old steps are only moved out of their partition's way.
"""

from datetime import datetime
from uuid import UUID

import msgspec
from django.db import connection, transaction

from apps.admission.ledger import checkpoints
from apps.admission.models import Checks, Record
from apps.admission.storage import checks, partitions
from apps.kernel.model.admission import Admission
from apps.kernel.model.periods import to_ms

BATCH_ROWS = 2000
"""Few enough that a turn which corrects one of them just then does not tire of waiting."""
LINE_SPAN_DAYS = 31

_AT = Admission.__struct_fields__.index
_DETAILED = f"tier IN ({Record.Tier.STEP}, {Record.Tier.HELD})"
_ROLLED_UP = "coalesce((SELECT record_number FROM insights_progress), 0)"
"""The roll-ups count steps, so none goes before they have."""
_SETTINGS = """
SET LOCAL capacity.retention = 'on'; SET LOCAL jit = off; SET LOCAL enable_seqscan = off;
SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off
"""
_NEXT = f"""
SELECT number, admission_id, at FROM admission_record
WHERE {_DETAILED} AND number > %s AND number <= {_ROLLED_UP} ORDER BY number LIMIT %s
"""
# `json_strip_nulls` also takes the spaces out, which those who search `detail` as text rely on.
_COMPACT = f"""
WITH due AS MATERIALIZED (
    SELECT id, turn FROM unnest(%(ids)s::uuid[]) named (id) JOIN admission_settled USING (id)
    WHERE NOT EXISTS (
        SELECT FROM admission_record WHERE {_DETAILED} AND admission_id = id
            AND (at >= %(cutoff)s OR number > {_ROLLED_UP} OR unconfirmed IS NOT NULL)
        OFFSET 0
    )
), gone AS (
    DELETE FROM admission_settled a USING due WHERE a.id = due.id AND a.turn = due.turn
    RETURNING a.id, a.user_id, a.execution_id, a.body::jsonb
), taken AS (
    DELETE FROM admission_record r USING gone WHERE r.{_DETAILED} AND r.admission_id = gone.id
    RETURNING r.*, gone.user_id AS whose, gone.execution_id AS execution, gone.body
), lines AS (
    INSERT INTO admission_record (
        tier, number, at, charged_at, requests, admission_id, tenant, action, state, actor, reason, user_id,
        agent_id, capability, execution_id, charges, detail
    )
    SELECT {Record.Tier.LINE}, number, at, charged_at, requests, admission_id, tenant, action, state, actor,
        reason, whose, asked ->> 'agentId', asked ->> 'capability', execution, charges,
        nullif(json_strip_nulls(json_build_object(
            'limit', told -> 'limit', 'note', told -> 'note', 'estimated', told -> 'estimated',
            'priority', nullif(body ->> {_AT("priority")}, 'NORMAL'),
            'workflowId', asked -> 'workflowId', 'labels', asked -> 'labels',
            'references', CASE WHEN (body ->> {_AT("is_booking")})::boolean THEN json_build_object(
                'booking', json_build_object('kind', asked #> '{{references,booking,kind}}')
            ) END,
            'resources', (
                SELECT json_agg(name) FROM jsonb_path_query(body, CASE
                    WHEN body -> {_AT("lines")} <> '[]' THEN '$[{_AT("lines")}][*][0]'
                    ELSE '$[{_AT("request")}].requirements[*].keyvalue()'
                        ' ? (@.key == "resourceId" || @.key == "poolId").value'
                END::jsonpath) name
                WHERE strpos(coalesce(charges, ''), '"on":' || name::text) = 0
            )
        ))::text, '{{}}')
    FROM (SELECT *, number = max(number) OVER (PARTITION BY admission_id) AS is_last FROM taken) step,
        LATERAL (SELECT body -> {_AT("request")} AS asked, detail::json AS told) parsed
    WHERE is_last OR charged_at IS NOT NULL ORDER BY number
)
SELECT count(*) FROM gone
"""


def compact(cutoff: datetime) -> int:
    """The admissions whose last step is older. Gives their number."""
    after = compacted = 0
    with connection.cursor() as cursor:
        while True:
            cursor.execute(_NEXT, [after, BATCH_ROWS])
            if not (old := [row for row in cursor.fetchall() if row[2] < cutoff]):
                return compacted
            after = old[-1][0]
            if steps := [row for row in old if row[1]]:
                numbers, ids, times = zip(*steps, strict=True)
                partitions.cover(partitions.LINES, to_ms(min(times)), to_ms(max(times)), LINE_SPAN_DAYS)
                compacted += _compact(list(numbers), set(ids), cutoff)


def forget_checks(cutoff: datetime) -> None:
    """Those before the first step that remains, which has its own among them or after."""
    steps = Record.objects.filter(tier=Record.Tier.STEP).values_list("number", flat=True)
    old = Checks.objects.filter(at__lt=cutoff)
    if first := steps.first():
        needed = Checks.objects.filter(first_number__lte=first).order_by("first_number")
        old = old.filter(first_number__lt=needed.values_list("first_number", flat=True).last() or 0)
    while part := list(old.order_by("first_number").values_list("first_number", flat=True)[:BATCH_ROWS]):
        old.filter(first_number__in=part).delete()


@transaction.atomic
def _compact(numbers: list[int], ids: set[UUID], cutoff: datetime) -> int:
    checkpoints.lock()
    with connection.cursor() as cursor:
        cursor.execute(_SETTINGS)
        cursor.execute(_COMPACT, {"ids": list(ids), "cutoff": cutoff})
        count: int = cursor.fetchone()[0]
    left = Record.objects.filter(tier=Record.Tier.STEP, number__in=numbers)
    if held := list(left):
        for record, detail in zip(held, checks.details_of(held), strict=True):
            record.tier = Record.Tier.HELD
            record.detail = record.detail and msgspec.json.encode(detail).decode()
        left.delete()
        Record.objects.bulk_create(held)
    return count
