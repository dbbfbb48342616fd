"""Checking every balance against the records, a few at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from django.db import connection, transaction
from django.db.models import F, OuterRef, Q, Subquery

from apps.admission.ledger import checkpoints, opening, sums
from apps.admission.models import Admission, Checkpoint, Head, Record
from apps.audit import progress
from apps.configuration import published
from apps.kernel.model.admission import OPEN
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.counters import StoredCounter, scope_in
from apps.kernel.model.ledger import span_of
from apps.kernel.model.limits import Limit
from apps.kernel.model.money import to_decimal
from apps.kernel.model.wallet import Wallet

MOST_LISTED = 100
"""Of differences in balances, and again of those in admissions."""

_PAIRS = """
SELECT identity, key, value, coalesce(consumed, 0), wallet
FROM (
    SELECT identity, key, value FROM admission_cell
    WHERE (identity, expires_at) IN (SELECT * FROM unnest(%(identities)s::text[], %(ends)s::bigint[]))
) kept FULL JOIN (SELECT * FROM admission_checkedsum WHERE identity = ANY(%(identities)s)) recorded
    USING (identity, key)
ORDER BY key
"""


class Verification(NamedTuple):
    balances: int
    open_admissions: int
    differences: list[str]


def verify(*, full: bool = False) -> Verification:
    """Reads one snapshot and holds up no turn, so it can run under load.

    Unless it is `full`, the records that an earlier run added up are not read again.
    """
    with transaction.atomic(), connection.cursor() as cursor:
        if len(connection.atomic_blocks) == 1:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        progress.begin("Waiting for retention, an erasure or another verify")
        checkpoints.lock()  # Before the first query, which takes the snapshot.
        head = Head.objects.get()
        now = max(sums.database_now(), head.written_at)
        # A limit that no turn has met yet is still being counted, from these same records.
        counted, remembering = opening.progress()[1], Catalog(published.load(None), now).remembering
        limits = [each for each in remembering.values() if each.period and each.identity in counted]
        checkpoints.keep_only([] if full else limits, now)
        is_resumed = Checkpoint.objects.exclude(identity=checkpoints.STATES).exists()
        balances, differences = _balances(limits, head, now)
        if differences and is_resumed:  # The fault may be the checkpoint's.
            checkpoints.keep_only([], now)
            balances, differences = _balances(limits, head, now)
        open_admissions = Admission.objects.filter(state__in=OPEN).count()
        return Verification(balances, open_admissions, differences + _unrecorded_states(head, full=full))


def _balances(limits: list[Limit], head: Head, now: int) -> tuple[int, list[str]]:
    """How many counters there are, and how the first few differ from the ledger."""
    checkpoints.advance(limits, head, now)
    progress.begin("Comparing the balances")
    count, differences = 0, list[str]()
    for difference in _compared({each.identity: each for each in limits}, now):
        count += 1
        if difference and len(differences) < MOST_LISTED:
            differences.append(difference)
    return count, differences


def _compared(limits: dict[str, Limit], now: int) -> Iterator[str | None]:
    ends = [span_of(each, now)[1] for each in limits.values()]
    with connection.chunked_cursor() as cursor:
        cursor.execute(_PAIRS, {"identities": list(limits), "ends": ends})
        while rows := cursor.fetchmany(checkpoints.HELD_AT_ONCE):
            for identity, key, value, consumed, wallet in rows:
                limit = limits[identity]
                if limit.is_prepaid:
                    fault = _of_wallet(value, wallet, now)
                else:
                    fault = _of_sum(limit, value, consumed)
                yield fault and f"{' '.join([limit.name, *map(repr, scope_in(key))])}: {fault}"


def _of_sum(limit: Limit, cell: str | None, recorded: int) -> str | None:
    consumed = StoredCounter(*msgspec.json.decode(cell)).consumed if cell else 0
    if consumed == recorded:
        return None
    shown = to_decimal if limit.currency else str
    return f"consumed is {shown(consumed)}, but its records add up to {shown(int(recorded))}."


def _of_wallet(cell: str | None, recorded: str | None, now: int) -> str | None:
    """The whole wallet is compared, since when money was spent decides what has lapsed and what will."""
    kept = Wallet.in_cell(msgspec.json.decode(cell)) if cell else Wallet()
    right = msgspec.json.decode(recorded or "[]", type=Wallet)
    if kept == right:
        return None
    return (
        f"{to_decimal(kept.balance(now))} is left after spending {to_decimal(kept.spent)}, "
        f"but its top-ups and records leave {to_decimal(right.balance(now))} after {to_decimal(right.spent)}."
    )


def _unrecorded_states(head: Head, *, full: bool) -> list[str]:
    """Slots and reserved amounts are sums of the open admissions, so those must be as the records say."""
    progress.begin("Comparing admissions with their records")
    checkpoint, rows = Checkpoint.objects.filter(identity=checkpoints.STATES), Admission.objects.order_by()
    if not full and (last := checkpoint.first()):
        rows = rows.filter(Q(turn__gt=last.turn) | Q(state__in=OPEN))
    # By the bare number, a table with no statistics yet would be walked from its end for each admission.
    detailed = Record.objects.filter(tier__in=[Record.Tier.STEP, Record.Tier.HELD])
    latest_first = detailed.filter(admission_id=OuterRef("id")).order_by((F("number") + 0).desc())
    wrong = rows.annotate(recorded=Subquery(latest_first.values("state")[:1])).exclude(recorded=F("state"))
    differences = [
        f"Admission {admission_id} is {state}, but its last record says {recorded}."
        for admission_id, state, recorded in wrong.values_list("id", "state", "recorded")[:MOST_LISTED]
    ]
    checkpoint.delete()
    if not differences:
        Checkpoint.objects.create(
            identity=checkpoints.STATES, starts_at=0, through_number=0, through_top_up=0, turn=head.turn
        )
    return differences
