"""Reading a run of records, each with the outline of its admission, once for all the roll-ups."""

from itertools import starmap

from django.db import connection
from msgspec import Struct

from apps.admission.storage import decoding
from apps.insights.rollups.bodies import Outline, outlines
from apps.insights.rollups.spend import DETAILED

_STEPS = f"""
SELECT number, admission_id::text, (date_part('epoch', at) * 1000)::bigint, tenant, action, state, reason,
    CASE WHEN reason IS NOT NULL OR charged_at IS NOT NULL THEN detail END,
    (date_part('epoch', charged_at) * 1000)::bigint, user_id, agent_id, capability, requests::text, charges
FROM admission_record
WHERE tier {DETAILED} AND number > %s AND number <= %s AND (action <> 'renew' OR charged_at IS NOT NULL)
ORDER BY number
"""
# The bounds leave most partitions out. The planner would weigh each id, were they not in a subquery.
_BODIES = """
SELECT string_agg(body, ',' || chr(10)) FROM admission_admission
WHERE id = ANY((SELECT %s::uuid[])::uuid[]) AND id BETWEEN %s::uuid AND %s::uuid
"""


class Step(Struct, gc=False):
    number: int
    admission_id: str | None
    at: int
    tenant: str
    action: str
    state: str
    reason: str | None
    detail: str | None
    charged_at: int | None
    """It and the rest are set only on a ledger line."""
    user: str | None
    agent: str | None
    capability: str | None
    requests: str | None
    charges: str | None


def read(after: int, through: int) -> tuple[list[Step], dict[str | None, Outline]]:
    """A carried sum has no admission, and one that cannot be read is left out."""
    with connection.cursor() as cursor:
        cursor.execute(_STEPS, [after, through])
        steps = list(starmap(Step, cursor.fetchall()))
        ids = sorted({each.admission_id for each in steps if each.admission_id})
        if not ids:
            return steps, {}
        cursor.execute(_BODIES, [f"{{{','.join(ids)}}}", ids[0], ids[-1]])
        bodies = cursor.pgresult.get_value(0, 0)  # As bytes.
    return steps, {each.id: each for each in decoding.decoded(outlines, bodies, lambda row: None)}
