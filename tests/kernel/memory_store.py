"""The turn's tables in memory. Everything passes through JSON, and is read back as the real queries do."""

from collections import Counter

import msgspec

from apps.admission.storage import bodies
from apps.admission.storage.statements import CLAIMS
from apps.admission.storage.store import Head, Reading
from apps.kernel.model.admission import OPEN, Admission
from apps.kernel.model.counters import ON_DEMAND, StoredCounter, counter_key
from apps.kernel.model.ledger import UsageIndex, Used, span_of
from apps.kernel.model.limits import Selectors
from apps.kernel.model.plans import Item, StoredPlan
from apps.kernel.model.records import WHOLE, Event, Record

_encode = msgspec.json.encode


class Row(msgspec.Struct):
    turn: int
    created_at: int
    state: str
    body: bytes

    def decoded(self):
        return msgspec.json.decode(self.body, type=Admission)


class MemoryStore:
    def __init__(self, now):
        self.head = Head("first", 0, 0, 0, now, 0)
        self.transaction = self
        self.clock = now
        self.published = None
        self.has_restarted = self.is_locked = self.was_locked = False
        self.admissions = {}
        self.by_key = {}
        self.cells = {}
        self.records = []
        self.events = []
        self.audits = []
        self.top_ups = {}
        self.plans = {}
        self.items = {}

    async def connect(self):
        return self

    async def configuration(self, previous):
        return self.published

    async def begin(self):
        self.is_locked = self.was_locked = True

    async def roll_back(self):
        self.is_locked = False

    async def committed(self):
        self.is_locked = False

    def write_ahead(self, turn, journal, now):
        pass

    async def count_ahead(self, limits, now):
        pass

    def write(self, head, journal, now):
        assert self.is_locked
        self.head, self.has_restarted = head, False
        admissions, records = journal.take_unstored()
        for each, body in zip(admissions, bodies.of(admissions).splitlines(), strict=False):
            self.admissions.pop(each.id, None)  # so that the latest written come last
            self.admissions[each.id] = Row(head.turn, each.created_at, each.state, body)
            if key := each.request.idempotency_key:
                assert self.by_key.setdefault((each.tenant, key), each.id) == each.id
            if each.claim_key:
                assert self.by_key.setdefault((CLAIMS, each.claim_key), each.id) == each.id
        for plan in journal.plans.values():
            self.plans[plan.id] = _encode(StoredPlan(plan.id, plan.terms, plan.progress))
        for plan_id, item in journal.ended_items:
            assert (plan_id, item.id) not in self.items
            self.items[plan_id, item.id] = msgspec.json.decode(_encode(item), type=Item)
        self.audits += journal.audits
        self.top_ups |= {each.id: each for each in journal.top_ups}
        for key, cell in journal.cells.items():
            self.cells[key] = (head.turn, cell.expires_at(now), _encode(cell.dump()))
        self.records += msgspec.json.decode(_encode(records), type=list[Record])
        self.events += msgspec.json.decode(_encode(journal.events), type=list[Event])

    async def read_all(self):
        rows = [row.decoded() for row in self.admissions.values() if row.state in OPEN]
        rows.sort(key=lambda admission: admission.arrival)
        cells = self._cells(lambda turn, expires_at: expires_at >= self.head.written_at)
        return self._reading(rows, [each for each in cells if each[0] < ON_DEMAND], [])

    async def read(self, known=None, most_turns=0, keys=(), ids=(), counters=(), *, lock=False):
        """What other processes have written since the head `known`, and the admissions that are named."""
        if lock:
            await self.begin()
        changed, cells = [], []
        if known and 0 < self.head.turn - known.turn <= most_turns:
            for row in reversed(self.admissions.values()):
                if row.turn <= known.turn:
                    break
                if row.state in OPEN or row.created_at <= known.written_at:
                    changed.append(row.decoded())
            cells = self._cells(lambda turn, expires_at: turn > known.turn)
        return self._reading(
            changed[::-1], cells + self.fetch(counters), self._named([*map(self.by_key.get, keys), *ids])
        )

    def _named(self, ids):
        return [self.admissions[each].decoded() for each in ids if each in self.admissions]

    async def read_plans(self, keys, ids):
        plans = (msgspec.json.decode(body, type=StoredPlan) for body in self.plans.values())
        return [
            each
            for each in plans
            if each.id in ids or (each.terms.tenant, each.terms.request.idempotency_key) in keys
        ]

    async def count(self, limits, now):
        found = []
        for limit in limits:
            starts_at, ends_at = span_of(limit, now)
            used = UsageIndex(self._used(starts_at, ends_at)).totals(limit)
            if limit.period and not limit.is_prepaid:
                own = counter_key(limit, ())
                self.cells = {key: cell for key, cell in self.cells.items() if not key.startswith(own)}
                for scope, amount in used.items():
                    self.cells[counter_key(limit, scope)] = (
                        0,
                        ends_at,
                        _encode(list(StoredCounter(starts_at, amount))),
                    )
            found.append((limit, Counter() if limit.period else used))
        return found

    def fetch(self, keys):
        found = ((key, self.cells.get(key)) for key in keys)
        return [(key, cell[1], msgspec.json.decode(cell[2])) for key, cell in found if cell]

    def _used(self, start, end):
        for each in self.records:
            if each.charged_at is not None and start <= each.charged_at < end:
                asked = self.admissions[each.admission_id].decoded().request
                marks = asked.workflow_id, asked.execution_id, tuple((asked.labels or {}).items())
                whose = Selectors(each.tenant, each.user_id, each.agent_id, each.capability, None, *marks)
                yield Used(whose, "", each.charged_at, each.requests, 0, {})
                for charges, is_unconfirmed in ((each.charges, False), (each.unconfirmed or (), True)):
                    for charge in charges:
                        on = whose._replace(resource=None if charge.resource == WHOLE else charge.resource)
                        figures = (charge.quantity, charge.money, charge.amounts)
                        yield Used(on, charge.currency, each.charged_at, *figures, is_unconfirmed)

    def _cells(self, is_wanted):
        return [
            (key, expires_at, msgspec.json.decode(value))
            for key, (turn, expires_at, value) in self.cells.items()
            if is_wanted(turn, expires_at)
        ]

    def _reading(self, changed, cells, named):
        started_at = self.head.written_at + 1 if self.has_restarted else 0
        return Reading(self.head, self.published.revision, self.clock, started_at, changed, cells, named)
