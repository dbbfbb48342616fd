"""A simulation whose admissions and records are kept, and then stored as if turns had written them."""

import asyncio
import uuid
from functools import partial

from django.db.models import Min

from apps.admission.storage.ids import new_id
from apps.admission.storage.orm_thread import OrmThread
from apps.admission.storage.store import Store
from apps.insights.models import BandChange
from apps.kernel.journal import Journal
from apps.kernel.kernel import Setting
from apps.kernel.model.admission import OPEN, Admission
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.records import Record
from apps.kernel.model.requests import AdmissionRequest, Report
from apps.kernel.model.schema import Published
from apps.kernel.simulation.world import Client, World

_STORED_AT_ONCE = 1000
_SUCCESS = Report()


class RecordingWorld(World):
    def __init__(self, published: Published, now: int, seed: int = 0) -> None:
        super().__init__(published, now, Setting(seed, new_id=new_id))
        self.admissions: dict[str, Admission] = {}
        self.records: list[Record] = []

    def store(self) -> int:
        """Gives the number of admissions. Open work is left out, and no live counter is charged."""
        ended = {id_: each for id_, each in self.admissions.items() if each.state not in OPEN}
        records = [each for each in self.records if each.admission_id in ended]
        for admission in ended.values():
            admission.id = new_id(admission.created_at)
        asyncio.run(self._write(records, ended))
        self._store_bands()
        return len(ended)

    def _store_bands(self) -> None:
        """Its events are not announced, so these take numbers below any event's."""
        lowest = min(0, BandChange.objects.aggregate(id=Min("event_id"))["id"] or 0)
        changes = [each for each in self.events if each.type == "BAND_CHANGED"]
        BandChange.objects.bulk_create(
            BandChange(number, each.subject, to_datetime(each.at), each.data["band"], each.data["previous"])
            for number, each in enumerate(changes, lowest - len(changes))
        )

    async def _write(self, records: list[Record], admissions: dict[str, Admission]) -> None:
        store, journal = await Store.connect(OrmThread()), Journal({})
        try:
            for start in range(0, len(records), _STORED_AT_ONCE):
                head = (await store.read(lock=True)).head
                journal.clear()
                journal.records = records[start : start + _STORED_AT_ONCE]
                journal.unstored = {
                    each.admission_id: admissions[each.admission_id] for each in journal.records
                }
                for number, record in enumerate(journal.records, head.number + 1):
                    record.number, record.admission_id = number, admissions[record.admission_id].id
                # Another epoch makes every process read the head afresh.
                moved = head._replace(epoch=str(uuid.uuid4()), turn=head.turn + 1, number=number)
                store.write(moved, journal, self.now)
                await store.transaction.committed()
        finally:
            await store.close()

    def _end_turn(self) -> None:
        self.admissions |= self.kernel.turn.journal.admissions
        self.records += self.kernel.turn.journal.records
        super()._end_turn()


class Call(Client):
    """A caller who does its work and reports it, and asks again when it is told to."""

    def __init__(
        self,
        world: World,
        tenant: str,
        request: AdmissionRequest,
        duration_ms: int,
        report: Report = _SUCCESS,
        retries: int = 0,
    ) -> None:
        super().__init__(tenant, request)
        self._world = world
        self._duration_ms = duration_ms
        self._report = report
        self._retries = retries

    def ask_at(self, time: int) -> None:
        self._world.at(time, partial(self._world.ask, self))

    def started(self, admission: Admission) -> None:
        ends_at = admission.started_at + self._duration_ms
        self._world.at(ends_at, partial(self._world.complete, admission, self._report))

    def refused(self, admission: Admission) -> None:
        if self._retries and admission.verdict and admission.verdict.retry_at:
            self._retries -= 1
            self.ask_at(admission.verdict.retry_at)
