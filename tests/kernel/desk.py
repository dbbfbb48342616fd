"""A planner's desk: the service's own turns on a fake clock and tables in memory, one a command.

    desk = Desk({"resources": [{"id": "api", "type": "API", "capacity": {"maxConcurrency": 1}}]})
    first, second = desk.ask("api"), desk.ask("api", priority="HIGH")
    desk.complete(first)
    assert desk.wait(second).decision == "ADMIT"

Fields may be written in camelCase or snake_case. An admission is named by an answer or by its id.
"""

from concurrent.futures import Future
from copy import deepcopy
from datetime import datetime
from itertools import count
from operator import attrgetter

import msgspec

from apps.admission.turn.jobs import Job
from apps.admission.turn.keyring import Keyring
from apps.admission.turn.turns import BrokenJobError, Turns
from apps.admission.turn.watches import Watches
from apps.kernel.model.limits import Selectors
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.requests import AdmissionRequest, Caller, Report
from apps.kernel.model.schema import Configuration, Published, Requirement, TemporaryRaise
from apps.kernel.queries import balances, queue, resources
from tests.kernel.memory_store import MemoryStore

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
MONDAY_NOON = "2027-01-04T12:00:00Z"
ANYONE = Caller("planner")


def ms(moment):
    """Milliseconds since 1970, from those, a datetime or RFC 3339 text."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment if isinstance(moment, int) else to_ms(moment)


def resource(id="api", type="API", *, slots=None, **fields):
    """A resource in the file's shape; `slots` is short for its `maxConcurrency`."""
    fields = _camel(fields)
    if slots is not None:
        fields["capacity"] = {"maxConcurrency": slots, **fields.get("capacity", {})}
    return {"id": id, "type": type, **fields}


def need(resource_id, **fields):
    return {"resourceId": resource_id, **_camel(fields)}


def request_of(*resource_ids, **fields):
    """The fields of a requirement, such as `quantity`, apply to each of the resources."""
    fields = _camel(fields)
    if resource_ids:
        each = {name: fields.pop(name) for name in Requirement.__struct_encode_fields__ if name in fields}
        fields["requirements"] = [need(resource_id, **each) for resource_id in resource_ids]
    if fields.get("deadline"):
        fields["deadline"] = to_datetime(ms(fields["deadline"]))
    for name in fields.keys() & {"parentId", "supersedes", "retryOf"}:
        fields[name] = _id(fields[name])
    return msgspec.convert(fields, AdmissionRequest)


def report_of(outcome, **fields):
    """`usage` may be one dict."""
    usage = fields.get("usage", ())
    usage = [_camel(each) for each in ([usage] if isinstance(usage, dict) else usage)]
    return msgspec.convert({**_camel(fields), "outcome": outcome, "usage": usage}, Report)


class _Attendance(Watches):
    """Callers who wait, and look for themselves at what they were granted."""

    def __init__(self, attended):
        super().__init__()
        self.by_admission = attended

    def may_fire(self, kernel):
        return False

    def fire(self, kernel):
        self.to_check.clear()
        return {}


class Desk:
    """With several `processes`, each turn is taken by the next of them, which first has to catch up.
    A forgetful desk restarts before every command, and before the first ten turns as time passes.

    The configuration is not validated beyond its schema. Its tenants default to acme and globex.
    """

    def __init__(self, configuration=(), *, at=MONDAY_NOON, processes=1, is_forgetful=False, **kinds):
        self.now = self.started_at = ms(at)
        self.store = MemoryStore(self.now)
        self.records, self.events = self.store.records, self.store.events
        self._attended = set()
        self.next_process = None
        """Set it to choose who takes the turns."""
        self.after_turn = lambda: None
        self._processes = [
            Turns(self.store.connect, Keyring(None), _Attendance(self._attended)) for _ in range(processes)
        ]
        self._turns, self._ids, self._revisions = count(), count(1), count(1)
        self._is_forgetful = is_forgetful
        self._raises = {}
        tenants = [{"id": "acme"}, {"id": "globex"}]
        self.configure({"tenants": tenants, **dict(configuration), **_camel(kinds)})

    # Commands

    def ask(self, *resource_ids, tenant=None, caller=ANYONE, **fields):
        """The tenant defaults to the first. A `deadline` may be given in milliseconds."""
        request, tenant = request_of(*resource_ids, **fields), tenant or self._first_tenant()
        key, new_id = (tenant, request.idempotency_key), f"a{next(self._ids)}"

        def admit(replica):
            return replica.kernel.admit(caller, tenant, request, new_id, replica.by_key.get(key))

        return self.take(Job(admit, ids=request.named_ids, keys=[key], requests=[(tenant, request)]))

    def ask_many(self, number, *resource_ids, **fields):
        return [self.ask(*resource_ids, **fields) for _ in range(number)]

    def dry_run(self, *resource_ids, tenant=None, caller=ANYONE, **fields):
        request, tenant = request_of(*resource_ids, **fields), tenant or self._first_tenant()
        return self.look(lambda kernel: kernel.dry_run(caller, tenant, request)[0], request.named_ids)

    def read(self, admission, caller=ANYONE):
        return self.look(lambda kernel: kernel.read(caller, _id(admission)), [_id(admission)])

    def wait(self, admission, caller=ANYONE):
        """Collects its offer, if it has one. No time passes."""
        return self._on(admission, "collect", caller)

    def attend(self, *admissions):
        """From now on a caller waits for each, so that it is granted a lease rather than an offer."""
        self._attended.update(map(_id, admissions))

    def renew(self, admission, lease_ms=None, caller=ANYONE):
        return self._on(admission, "renew", caller, lease_ms)

    def complete(self, admission, outcome="SUCCESS", caller=ANYONE, **report):
        return self._on(admission, "complete", caller, report_of(outcome, **report))

    def reconcile(self, admission, outcome="SUCCESS", caller=ANYONE, **report):
        return self._on(admission, "reconcile", caller, report_of(outcome, **report))

    def cancel(self, admission, caller=ANYONE):
        return self._on(admission, "cancel", caller)

    def reprioritise(self, admission, priority, caller=ANYONE):
        return self._on(admission, "interventions.reprioritise", caller, priority, None)

    def run(self, *resource_ids, taking=0, outcome="SUCCESS", usage=(), **fields):
        """Work that must be admitted at once, from start to end."""
        answer = self.ask(*resource_ids, **fields)
        assert answer.decision == "ADMIT", answer
        self.pass_time(taking)
        return self.complete(answer, outcome, usage=usage)

    def command(self, function, ids=()):
        """Any other command: `function(kernel)` in a turn of its own. `ids` are the admissions it names."""
        return self.take(Job(lambda replica: function(replica.kernel), ids=[_id(each) for each in ids]))

    def take(self, job):
        job.future = Future()
        waiting = [job]
        while waiting:
            waiting = self._turn(waiting)
        return job.future.result()

    # Time and mishaps

    def pass_time(self, duration_ms):
        self.go_to(self.now + duration_ms)

    def go_to(self, moment):
        """Takes a turn at each time on the way at which the head says that one is due."""
        end = ms(moment)
        assert end >= self.now
        for turn in range(100_000):
            if self.store.head.due_at > end:
                self.now = end
                return
            self.now = max(self.now, self.store.head.due_at)
            self._turn([], may_forget=turn < 10)
        raise AssertionError("Turns never stop falling due.")

    def jump(self, duration_ms):
        """Time passes with nobody keeping it. A negative duration sets the clock back."""
        self.now += duration_ms

    def outage(self, duration_ms):
        """The database is away, so that no turn can be taken."""
        self.now += duration_ms
        self.store.has_restarted = True

    def tick(self):
        self.command(lambda kernel: None)

    def restart(self):
        """Every process loses its memory, and rebuilds from what is stored."""
        for process in self._processes:
            process.replica = None

    # Configuration

    def configure(self, configuration):
        self.configuration = deepcopy(configuration)
        parsed = msgspec.convert(self.configuration, Configuration)
        self.store.published = Published(next(self._revisions), parsed, tuple(self._raises.values()))
        self.tick()

    def edit(self, kind, id, **fields):
        """Replaces these fields of an object, such as ("quotas", "daily", limit=5), or adds the object."""
        objects = {each["id"]: each for each in self.configuration.get(kind, ())}
        objects[id] = {**objects.get(id, {"id": id}), **_camel(fields)}
        self.configure({**self.configuration, kind: list(objects.values())})

    def retire(self, kind, id):
        kept = [each for each in self.configuration[kind] if each["id"] != id]
        self.configure({**self.configuration, kind: kept})

    def raise_limit(self, kind, id, limit, *, for_ms, field="limit", value=None):
        until = to_datetime(self.now + for_ms)
        self._raises[kind, id, field, value] = TemporaryRaise(
            kind=kind, id=id, field=field, value=value, limit=str(limit), until=until
        )
        self.configure(self.configuration)

    # Reading

    def look(self, function, ids=()):
        """`function(kernel)` as a read: it stores nothing, and a turn is taken only if one is due."""

        def read(replica):
            try:
                return function(replica.kernel)
            finally:
                journal = replica.kernel.turn.journal
                assert self.store.is_locked or not (journal.has_changes or journal.cells), "A read wrote."

        return self.take(Job(read, ids=ids, plans=list(self.store.plans), only_reads=True))

    def query(self, query):
        return self.look(lambda kernel: kernel.look(query))

    def balance(self, id, **whose):
        """Of a quota or budget. Money is in nanos."""

        def view(kernel):
            allowances = kernel.catalog.allowances
            limit = allowances.get(f"QUOTA/{id}") or allowances[f"BUDGET/{id}"]
            return kernel.look(
                balances.balance(limit, Selectors(**{"tenant": self._first_tenant(), **whose}))
            )

        return self.look(view)

    def state(self, resource_id, tenant=None):
        return self.query(resources.resource_states([resource_id], tenant))[resource_id]

    def limits(self, resource_id):
        """By the key of its `capacity`."""
        return {each.field: each for each in self.query(resources.resource_view(resource_id)).limits}

    def queue(self, resource_id=None):
        return [waiter.answer for waiter in self.query(queue.queue(resource_id, None, 1000)).waiters]

    def stored(self, admission):
        return self.store.admissions[_id(admission)].decoded()

    def records_of(self, admission):
        return [record for record in self.records if record.admission_id == _id(admission)]

    def is_granted(self, admission):
        """Whether it holds a lease or an offer."""
        answer = self.read(admission)
        return answer.decision == "ADMIT" or answer.reason == "OFFERED"

    def since_start(self, moment):
        return ms(moment) - self.started_at

    # The turn

    def _on(self, admission, name, caller, *more):
        return self.command(
            lambda kernel: attrgetter(name)(kernel)(caller, _id(admission), *more), [admission]
        )

    def _turn(self, jobs, may_forget=True):
        """Gives the jobs that there was no room for."""
        index = next(self._turns) % len(self._processes) if self.next_process is None else self.next_process
        process, store = self._processes[index], self.store
        if self._is_forgetful and may_forget:
            process.replica = None
        store.clock, store.was_locked = self.now, False
        try:
            process.take(jobs, lambda jobs: None, lambda: None).send(None)  # Nothing in it ever has to wait.
        except BrokenJobError as error:
            raise error.__cause__ from None
        except StopIteration as end:
            left = end.value
        if store.was_locked:
            self.after_turn()
        return left

    def _first_tenant(self):
        return self.configuration["tenants"][0]["id"]


def _id(admission):
    return getattr(admission, "admission_id", admission)


def _camel(fields):
    def renamed(name):
        first, *rest = name.split("_")
        return first + "".join(word.title() for word in rest)

    return {renamed(name): value for name, value in fields.items()}
