"""Callers who are waiting for admissions to leave the queue. They hold no thread and no connection."""

import asyncio
from collections.abc import Iterable

from apps.admission.keyring import Key
from apps.kernel.answers import Answer
from apps.kernel.kernel import Kernel


class Watch:
    __slots__ = ("future", "ids", "key")

    def __init__(self, key: Key) -> None:
        self.key = key
        self.ids: list[str] = []
        self.future: asyncio.Future[list[Answer]] = asyncio.get_running_loop().create_future()
        """Gives those that left the queue; none if the caller should look for itself."""

    def end(self, answers: list[Answer]) -> None:
        if not self.future.done():
            self.future.set_result(answers)


class Watches:
    def __init__(self) -> None:
        self.by_admission: dict[str, list[Watch]] = {}
        self.to_check: set[str] = set()
        """Watched admissions that another process has changed."""

    def add(self, watch: Watch, admission_ids: list[str]) -> None:
        self.remove(watch)
        if not watch.future.done():
            watch.ids = list(dict.fromkeys(admission_ids))
            for admission_id in watch.ids:
                self.by_admission.setdefault(admission_id, []).append(watch)

    def remove(self, watch: Watch) -> None:
        for admission_id in watch.ids:
            watches = self.by_admission[admission_id]
            watches.remove(watch)
            if not watches:
                del self.by_admission[admission_id]
        watch.ids = []

    def all(self) -> set[Watch]:
        return {watch for watches in self.by_admission.values() for watch in watches}

    def end(self, watches: Iterable[Watch]) -> None:
        for watch in watches:
            self.remove(watch)
            watch.end([])

    def fire(self, kernel: Kernel) -> dict[Watch, list[Answer]]:
        """Collect what has left the queue. The answers are due once the turn has committed."""
        book = kernel.book
        fired: dict[Watch, list[Answer]] = {}
        while changed := [
            admission_id
            for admission_id in {**book.journal.admissions, **dict.fromkeys(self.to_check)}
            if admission_id in self.by_admission
            and (found := book.find(admission_id))
            and found.state != "QUEUED"
        ]:
            for admission_id in changed:
                for watch in self.by_admission[admission_id]:
                    answers = fired.setdefault(watch, [])
                    if watch.key.is_valid(book.now):
                        answers.append(kernel.collect(watch.key.caller, admission_id))
            for watch in fired:
                self.remove(watch)
        self.to_check.clear()
        return fired
