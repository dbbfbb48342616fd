"""What the records add up to for each counter, kept in the database from one `verify` to the next.

These sums come only from records and top-ups, never from the counters that they are compared with.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from django.db import connection
from django.db.models import F, Max, Min

from apps.admission.ledger import marks, sums, wallets
from apps.admission.models import CheckedSum, Checkpoint, Head, Record, TopUp
from apps.audit import progress
from apps.kernel.model.counters import counter_key, scope_in
from apps.kernel.model.ledger import UsageIndex, span_of
from apps.kernel.model.limits import Limit
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.wallet import Wallet

STATES = ""
"""In place of a limit: the checkpoint of the admissions' states."""
RECORDS_A_STEP = 200_000
HELD_AT_ONCE = 5000

_ADD = """
INSERT INTO admission_checkedsum AS known (key, identity, consumed, wallet)
SELECT * FROM json_to_recordset(%s) s(key text, identity text, consumed numeric, wallet text)
ON CONFLICT (key) DO UPDATE SET consumed = known.consumed + excluded.consumed, wallet = excluded.wallet
"""


def lock() -> None:
    """Whoever adds up the past, or rewrites it, holds this until it commits. No turn needs it."""
    with connection.cursor() as cursor:
        cursor.execute("LOCK admission_checkpoint IN EXCLUSIVE MODE")


def drop(identities: Iterable[str]) -> None:
    names = list(identities)
    Checkpoint.objects.filter(identity__in=names).delete()
    CheckedSum.objects.filter(identity__in=names).delete()


def drop_naming(*texts: str) -> None:
    for text in texts:
        drop(CheckedSum.objects.filter(key__contains=text).values_list("identity", flat=True).distinct())


def keep_only(limits: list[Limit], now: int) -> None:
    """Those of the limits' present periods, unless retention may have summed records across them."""
    starts = {each.identity: span_of(each, now)[0] for each in limits}
    known = Checkpoint.objects.exclude(identity=STATES)
    whole = Record.objects.filter(number__in=known.values("through_number"), admission_id__isnull=False)
    intact = set(whole.values_list("number", flat=True))
    drop(
        each.identity
        for each in known
        if starts.get(each.identity) != each.starts_at or each.through_number not in intact
    )


def advance(limits: list[Limit], head: Head, now: int) -> None:
    """Bring the limits' sums up to the last record."""
    known = Checkpoint.objects.in_bulk([each.identity for each in limits])
    last_top_up = TopUp.objects.aggregate(last=Max("number"))["last"] or 0
    groups = defaultdict(list)
    for limit in limits:
        last = known.get(limit.identity) or Checkpoint(through_number=0, through_top_up=0)
        if limit.is_prepaid:
            _replay(limit, last, head.number)
        else:
            groups[span_of(limit, now), last.through_number].append(limit)
    for (span, after), group in groups.items():
        _add_up(group, span, after or _before_first(span[0], head.number), head.number)
    Checkpoint.objects.filter(identity__in=known).delete()
    Checkpoint.objects.bulk_create(
        Checkpoint(each.identity, span_of(each, now)[0], head.number, last_top_up, head.turn)
        for each in limits
    )


def _before_first(start: int, last: int) -> int:
    # By the bare number, the table would be walked from its beginning.
    found = Record.objects.filter(at__gte=to_datetime(start)).aggregate(before=Min(F("number") - 1))["before"]
    return last if found is None else int(found)


def _add_up(limits: list[Limit], span: tuple[int, int], after: int, through: int) -> None:
    progress.begin(f"Adding up the records of {len(limits)} limit(s)", through - after)
    names = marks.selected_by(limits)
    for first in range(after, through, RECORDS_A_STEP):
        last = min(through, first + RECORDS_A_STEP)
        for part in sums.used_in_parts(span, after=first, through=last, marks=names):
            usage = UsageIndex(part)
            _write(
                {"key": counter_key(limit, scope), "identity": limit.identity, "consumed": amount}
                for limit in limits
                for scope, amount in usage.totals(limit).items()
            )
        progress.advance(last - first)


def _replay(limit: Limit, last: Checkpoint, through: int) -> None:
    progress.begin(f"Replaying {limit.name}")
    steps = wallets.steps(limit, after=last.through_number, after_top_up=last.through_top_up, through=through)
    while part := list(islice(steps, HELD_AT_ONCE)):
        stored = CheckedSum.objects.filter(key__in={counter_key(limit, each.scope) for each in part})
        held = {
            scope_in(key): msgspec.json.decode(text or "[]", type=Wallet)
            for key, text in stored.values_list("key", "wallet")
        }
        wallets.play(part, held)
        _write(
            {
                "key": counter_key(limit, scope),
                "identity": limit.identity,
                "consumed": 0,
                "wallet": msgspec.json.encode(wallet).decode(),
            }
            for scope, wallet in held.items()
        )


def _write(rows: Iterator[dict[str, object]]) -> None:
    with connection.cursor() as cursor:
        while part := list(islice(rows, HELD_AT_ONCE)):
            cursor.execute(_ADD, [msgspec.json.encode(part).decode()])
