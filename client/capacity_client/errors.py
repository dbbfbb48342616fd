"""What the client raises. Each can be pickled, so it crosses a process pool or a task queue intact."""

from datetime import timedelta
from typing import Any

from capacity_client.answers import Admission
from capacity_client.wire import Json


class CapacityError(Exception):
    """The base of every error below."""


class ApiError(CapacityError):
    """The service refused the call itself: bad input, a bad key, an unknown name or a wrong state.

    It has the problem's `status`, `code`, `detail` and `field`.
    """

    def __init__(self, problem: Json) -> None:
        super().__init__(problem)
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.detail: str = problem.get("detail", "")
        self.field: str | None = problem.get("field")

    def __str__(self) -> str:
        where = f"{self.field}: " if self.field and self.field not in self.detail else ""
        return f"{where}{self.detail} ({self.status} {self.code})"


class Unreachable(CapacityError):
    """The service gave no answer for as long as the client retries."""


class ClientClosed(CapacityError):
    """The client was closed before the call, or while it waited."""


class UnmappedModel(CapacityError):
    """No resource stands for the model, so the call was not sent."""

    def __init__(self, model: str, advice: str) -> None:
        super().__init__(model, advice)
        self.model = model

    def __str__(self) -> str:
        return f"The model {self.model!r} cannot be governed. {self.args[1]}"


class Unmetered(CapacityError):
    """The provider's reply would not say what the call cost, so it was not sent."""

    def __str__(self) -> str:
        return f"{self.args[0]} cannot be metered. Make it with a plain SDK client, inside client.admit(...)."


class NotAdmitted(CapacityError):
    """The work must not run. It has `reason`, `limited_by`, `retry_after_ms` and the last `admission`."""

    def __init__(self, admission: Admission) -> None:
        super().__init__(admission)
        self.admission = admission
        self.reason = admission.reason
        self.limited_by = admission.limited_by
        self.retry_after_ms = admission.retry_after_ms

    def __str__(self) -> str:
        text = f"{self.admission.state}: {self.reason}" if self.reason else self.admission.state
        if self.limited_by:
            text += f", limited by {self.limited_by.kind} {self.limited_by.id}"
        if self.retry_after_ms:
            text += f"; ask again in {_length(self.retry_after_ms)}"
        return text


class Rejected(NotAdmitted):
    """Asking again will not help."""


class Deferred(NotAdmitted):
    """There may be room after `retry_after_ms`, which is longer than this call can wait."""


class NotYet(NotAdmitted):
    """From `try_admit`: call again after `retry_after_s`, with the same idempotency key."""

    def __init__(self, admission: Admission, retry_after_s: float) -> None:
        super().__init__(admission)
        self.args = (admission, retry_after_s)
        self.retry_after_s = retry_after_s


class WaitTimeout(NotAdmitted):
    """The call's time ran out in the queue, and it has been taken out."""


class LeaseLost(CapacityError):
    """The lease ended while the work ran, so its slots may have gone to others.

    From a decorated function that finished all the same, `result` is what it returned.
    """

    def __init__(self, admission: Admission, reason: str) -> None:
        super().__init__(admission, reason)
        self.admission = admission
        self.reason = reason
        self.result: Any = None

    def __str__(self) -> str:
        return f"The lease of admission {self.admission.admission_id} was lost: {self.reason}"


def _length(ms: int) -> str:
    return f"{ms / 1000:g} s" if ms < 600_000 else str(timedelta(seconds=ms // 1000))
