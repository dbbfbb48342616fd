"""What the runner is handed: something to do in the next turn, and what that turn must load for it."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from apps.admission.storage.ids import new_id
from apps.admission.turn.keyring import Key
from apps.admission.turn.replica import Replica
from apps.kernel.kernel import Kernel
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.queries.query import Query


class Job(Struct, eq=False):
    run: Callable[[Replica], Any]
    """It may be called again, if a turn is abandoned before it writes."""
    key: Key | None = None
    ids: Sequence[str] = ()
    keys: Sequence[tuple[str, str]] = ()
    requests: Sequence[tuple[str, AdmissionRequest]] = ()
    """Each with its tenant. They say whose counters it will need."""
    plans: Sequence[str | tuple[str, str]] = ()
    """By id, or by tenant and idempotency key."""
    only_reads: bool = False
    size: int = 0
    """How many operations it has, if that is not one for each id."""
    future: Any = None
    result: Any = None

    def answer(self, result: Any) -> None:
        if not self.future.done():
            if isinstance(result, Exception):
                self.future.set_exception(result)
            else:
                self.future.set_result(result)


def look_job(query: Query[Any], key: Key | None = None, plans: Sequence[str] = ()) -> Job:
    return Job(lambda replica: replica.kernel.look(query), key, plans=plans, only_reads=True)


def keyed_job(
    command: Callable[[Kernel, str, str | None], Any],
    tenant: str,
    request: AdmissionRequest,
    key: Key | None = None,
) -> Job:
    """`command` is given a new id, and the id of the admission that already has the idempotency key."""
    keys = ((tenant, request.idempotency_key),) if request.idempotency_key else ()

    def run(replica: Replica) -> Any:
        kernel = replica.kernel
        admission_id, earlier_id = new_id(kernel.now), replica.by_key.get(keys[0]) if keys else None
        result = command(kernel, admission_id, earlier_id)
        if keys:
            replica.by_key[keys[0]] = earlier_id or admission_id
        return result

    return Job(run, key, request.named_ids, keys, ((tenant, request),))
