"""What the runner is handed: something to do in the next turn, and what that turn must load for it."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import Any

from apps.admission.keyring import Key
from apps.admission.replica import Replica

is_admission_id = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch


class Job:
    __slots__ = ("future", "ids", "key", "keys", "only_reads", "result", "run")

    future: "asyncio.Future[Any]"
    result: Any

    def __init__(
        self,
        run: Callable[[Replica], Any],
        key: Key | None = None,
        ids: Sequence[str] = (),
        keys: Sequence[tuple[str, str]] = (),
        *,
        only_reads: bool = False,
    ) -> None:
        """`run` may be called again if a turn is abandoned before it writes."""
        self.run = run
        self.key = key
        self.ids = ids
        self.keys = keys
        self.only_reads = only_reads

    def answer(self, result: Any) -> None:
        if not self.future.done():
            if isinstance(result, Exception):
                self.future.set_exception(result)
            else:
                self.future.set_result(result)
