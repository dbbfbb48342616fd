"""Ledger lines as rows of spend: in SQL, for what is too fine for the roll-ups to hold."""

from apps.admission.ledger import charges, marks
from apps.admission.models import Record
from apps.admission.queries import compacted
from apps.insights.models import CallerSpend, ServiceSpend, Spend, TotalSpend
from apps.insights.rollups.grains import QUARTER_HOUR
from apps.kernel.model.limits import Limit
from apps.kernel.model.values import LAST_TIME

SPEND_TABLES: tuple[type[Spend], ...] = (TotalSpend, ServiceSpend, CallerSpend)
"""From the smallest to the most detailed."""

DETAILED, COMPACT = f"IN ({Record.Tier.STEP}, {Record.Tier.HELD})", f"= {Record.Tier.LINE}"
"""Conditions on a record's tier. Each admission's records are in one, so a query keeps to its partitions."""

_BOOKED_KIND = f"coalesce({marks.booked_kind('a', 'r')}, 'SPEND')"
WHOSE = {
    "tenant": "r.tenant",
    "user": "coalesce(r.user_id, '')",
    "agent": "coalesce(r.agent_id, '')",
    "capability": "coalesce(r.capability, '')",
    "workflow": f"coalesce({marks.workflow('a', 'r')}, '')",
    "labels": marks.labels("a", "r"),
    "source": f"CASE WHEN r.action = 'book' THEN {_BOOKED_KIND} ELSE 'ADMISSION' END",
    "has_execution": "coalesce(a.execution_id, r.execution_id) IS NOT NULL",
}
"""In terms of a record (r) and its admission (a), which a line no longer has."""

MENTIONED = ("agent", "capability", "workflow", "resource", "source")
"""Not users: nearly every line would need a row of its own. They have indexes."""

ESTIMATED = '"estimated":true'
"""In the `detail` of a line that is an estimate."""

_KEYS = ", ".join(f'{value} AS "{name}"' for name, value in WHOSE.items())
_OTHERS = f"amounts - '{{{','.join(Spend.units)}}}'::text[]"
_AMOUNTS = ", ".join(
    [
        *(
            f"times * coalesce((amounts -> '{unit}')::numeric, 0) AS {name}"
            for unit, name in Spend.units.items()
        ),
        f"""CASE WHEN {_OTHERS} <> '{{}}' THEN (
            SELECT jsonb_object_agg(key, times * value::numeric) FROM jsonb_each({_OTHERS})
        ) END AS amounts""",
    ]
)


def lines(records: str, tiers: str, where: str, *, execution: str = "''") -> str:
    """A query with the columns of `CallerSpend` and `execution`, over the `records` (r) and admissions (a).

    `tiers` is DETAILED or COMPACT. A charge is an estimate until the admission's next ledger line that is not
    one, which takes that back. Identical records are counted before they are unpacked, which saves the most.
    """
    return f"""
    SELECT starts_at, tenant, "user", agent, capability, has_execution, workflow, labels, source, execution,
        coalesce(resource, '') AS resource, coalesce(currency, '') AS currency,
        CASE WHEN coalesce(place, 1) = 1 THEN requests ELSE 0 END AS requests,
        times * coalesce(quantity, 0) AS quantity, {_AMOUNTS},
        times * coalesce(money, 0) AS money, estimates * coalesce(money, 0) AS estimated
    FROM (
        SELECT date_bin('{QUARTER_HOUR.length_ms} ms', r.charged_at, timestamptz 'epoch') AS starts_at,
            {_KEYS}, {execution} AS execution, part.charges COLLATE "C" AS charges,
            sum(part.requests) AS requests, sum(part.times) AS times, sum(part.estimates) AS estimates
        FROM {records} r LEFT JOIN admission_admission a ON a.id = r.admission_id, LATERAL (
            SELECT r.charges, r.requests, 1 AS times, {_is_estimate("r")}::int AS estimates
            UNION ALL
            SELECT e.charges, 0, 0, -1 FROM ({estimates_ended(tiers)}) e
        ) part
        WHERE r.tier {tiers} AND r.charged_at IS NOT NULL AND {where}
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    ) alike LEFT JOIN LATERAL {charges.unpacked("charges")} charge ON true
    """


def estimates_ended(tiers: str) -> str:
    """A query for the `charges` of the estimates that the record (r) takes back."""
    return f"""
    SELECT e.charges FROM admission_record e
    WHERE r.action IN ('complete', 'reconcile', 'correct', 'book') AND NOT {_is_estimate("r")}
        AND e.tier {tiers}
        AND e.admission_id = r.admission_id AND e.number + 0 < r.number AND {_is_estimate("e")}
        AND NOT EXISTS (
            SELECT FROM admission_record m
            WHERE m.tier {tiers} AND m.admission_id = e.admission_id AND m.number + 0 > e.number
                AND m.number + 0 < r.number AND m.charged_at IS NOT NULL AND NOT {_is_estimate("m")}
            OFFSET 0
        )
    """


def tiers_since(start: int) -> dict[str, str]:
    """Each with the alias whose table has the indexes. Most periods have no lines, and save the planning."""
    return {DETAILED: "a", COMPACT: "r"} if compacted.any_between(start, LAST_TIME) else {DETAILED: "a"}


def counted_by(limit: Limit) -> str:
    """What a limit of amounts counts in a row of spend. No unit's id holds a quote."""
    terms = (
        (weight, Spend.units.get(unit) or f"coalesce((amounts -> '{unit}')::numeric, 0)")
        for unit, weight in limit.weights
    )
    return " + ".join(f"{weight} * {column}" for weight, column in terms)


def _is_estimate(record: str) -> str:
    return f"""coalesce(strpos({record}.detail, '{ESTIMATED}') > 0, false)"""
