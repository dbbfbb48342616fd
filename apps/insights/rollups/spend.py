"""Ledger lines as rows of spend: for the roll-ups, and for what is too fine for them to hold."""

from django.db import connection

from apps.admission.ledger import charges, marks
from apps.admission.models import Record
from apps.admission.queries import compacted
from apps.insights.models import CallerSpend, ServiceSpend, Spend, TotalSpend
from apps.insights.rollups import adding
from apps.insights.rollups.grains import QUARTER_HOUR
from apps.kernel.model.limits import Limit
from apps.kernel.model.values import LABEL_PREFIX, LAST_TIME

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

_NAMED = ", ".join(f"""('{each}', "{each}")""" for each in MENTIONED)
_MENTIONS = f"""
    INSERT INTO insights_mention (name, tenant, starts_at, numbers)
    SELECT name, tenant, starts_at, array_agg(number)
    FROM (
        SELECT (kind || ':' || value) COLLATE "C" AS name, tenant, starts_at, numbers
        FROM lines, LATERAL (
            VALUES {_NAMED} UNION ALL SELECT '{LABEL_PREFIX}' || key, value FROM jsonb_each_text(labels)
        ) named (kind, value)
        WHERE value <> '' AND (kind, value) <> ('source', 'ADMISSION') AND (kind = 'resource' OR is_first)
    ) mentioned, unnest(numbers) number
    GROUP BY name, tenant, starts_at
"""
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
        numbers, coalesce(resource, '') AS resource, coalesce(currency, '') AS currency,
        coalesce(place, 1) = 1 AS is_first,
        CASE WHEN coalesce(place, 1) = 1 THEN requests ELSE 0 END AS requests,
        times * coalesce(quantity, 0) AS quantity, {_AMOUNTS},
        times * coalesce(money, 0) AS money, estimates * coalesce(money, 0) AS estimated
    FROM (
        SELECT date_bin('{QUARTER_HOUR.length_ms} ms', r.charged_at, timestamptz 'epoch') AS starts_at,
            {_KEYS}, {execution} AS execution, part.charges COLLATE "C" AS charges,
            sum(part.requests) AS requests, sum(part.times) AS times, sum(part.estimates) AS estimates,
            array_agg(r.number) AS numbers
        FROM {records} r LEFT JOIN admission_admission a ON a.id = r.admission_id, LATERAL (
            SELECT r.charges, r.requests, 1 AS times, {_is_estimate("r")}::int AS estimates
            UNION ALL
            SELECT e.charges, 0, 0, -1 FROM admission_record e
            WHERE r.action IN ('complete', 'reconcile', 'correct', 'book') AND NOT {_is_estimate("r")}
                AND e.tier {tiers}
                AND e.admission_id = r.admission_id AND e.number + 0 < r.number AND {_is_estimate("e")}
                AND NOT EXISTS (
                    SELECT FROM admission_record m
                    WHERE m.tier {tiers} AND m.admission_id = e.admission_id AND m.number + 0 > e.number
                        AND m.number + 0 < r.number AND m.charged_at IS NOT NULL AND NOT {_is_estimate("m")}
                    OFFSET 0
                )
        ) part
        WHERE r.tier {tiers} AND r.charged_at IS NOT NULL AND {where}
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    ) alike LEFT JOIN LATERAL {charges.unpacked("charges")} charge ON true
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


def add(after: int, through: int) -> None:
    source = lines("admission_record", DETAILED, f"r.number > {after:d} AND r.number <= {through:d}")
    inserts = ", ".join(f"{each.__name__} AS ({adding.statement(each, 'lines')})" for each in SPEND_TABLES)
    with connection.cursor() as cursor:
        cursor.execute(f"WITH lines AS ({source}), {inserts} {_MENTIONS}")


def _is_estimate(record: str) -> str:
    return f"""coalesce(strpos({record}.detail, '"estimated":true') > 0, false)"""
