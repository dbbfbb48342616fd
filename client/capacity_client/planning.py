"""The calls on plans, as both clients offer them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import timedelta
from typing import Any

from capacity_client import plan_calls
from capacity_client.engine import Engine
from capacity_client.link import Settings
from capacity_client.plan_answers import Evaluation, Item, Plan
from capacity_client.plan_calls import Fields
from capacity_client.reads import A, Call
from capacity_client.worker import DEFAULT_CONCURRENCY, AsyncWorker, Handlers, Worker


class _Planning(ABC):
    _settings: Settings

    @abstractmethod
    def _engine(self) -> Engine: ...


class Planning(_Planning):
    def evaluate(self, candidates: Iterable[Fields], *, weights: Fields | None = None) -> Evaluation:
        """Says which of these plans can run now, for how long and at what cost. Nothing is held or stored."""
        return self._call(plan_calls.evaluate(candidates, weights))

    def submit(self, **fields: Any) -> Plan:
        """Starts a plan, or raises `Rejected` or `Deferred`. A step may name a `resource`, as in `admit`."""
        return self._call(plan_calls.submit(fields))

    def plan(self, plan_id: str) -> Plan:
        """The plan's progress and cost so far, with a fresh estimate."""
        return self._call(plan_calls.plan(plan_id))

    def plan_items(self, plan_id: str, *, state: str | None = None) -> Iterator[Item]:
        """In the plan's order, a page at a time."""
        page = None
        while page is None or page.next:
            page = self._call(plan_calls.items(plan_id, state, page))
            yield from map(Item, page.raw["results"])

    def replan(
        self, plan_id: str, step_id: str, alternatives: Iterable[Fields], *, reason: str | None = None
    ) -> Plan:
        """Puts these routes before the step's others. Finished work is kept."""
        return self._call(plan_calls.replan(plan_id, step_id, alternatives, reason))

    def pause_plan(self, plan_id: str, *, reason: str | None = None) -> Plan:
        """Starts no more of its steps for now. Those that are running finish."""
        return self._call(plan_calls.steer(plan_id, "pause", reason))

    def resume_plan(self, plan_id: str, *, reason: str | None = None) -> Plan:
        """Goes on with a paused plan."""
        return self._call(plan_calls.steer(plan_id, "resume", reason))

    def cancel_plan(self, plan_id: str, *, reason: str | None = None) -> Plan:
        """Stops it for good. Steps that are running finish, and are charged."""
        return self._call(plan_calls.steer(plan_id, "cancel", reason))

    def worker(
        self,
        handlers: Handlers,
        *,
        plan_id: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        lease_ms: int | timedelta | None = None,
    ) -> Worker:
        """Its `run` claims the steps that `handlers` names, of one plan or of all, and reports each.

        A handler is called with a `Step`. At most `concurrency` run at once.
        """
        return Worker(self._engine, self._settings, handlers, plan_id, concurrency, lease_ms)

    @abstractmethod
    def _call(self, call: Call[A]) -> A: ...


class AsyncPlanning(_Planning):
    async def evaluate(self, candidates: Iterable[Fields], *, weights: Fields | None = None) -> Evaluation:
        return await self._call(plan_calls.evaluate(candidates, weights))

    async def submit(self, **fields: Any) -> Plan:
        return await self._call(plan_calls.submit(fields))

    async def plan(self, plan_id: str) -> Plan:
        return await self._call(plan_calls.plan(plan_id))

    async def plan_items(self, plan_id: str, *, state: str | None = None) -> AsyncIterator[Item]:
        page = None
        while page is None or page.next:
            page = await self._call(plan_calls.items(plan_id, state, page))
            for raw in page.raw["results"]:
                yield Item(raw)

    async def replan(
        self, plan_id: str, step_id: str, alternatives: Iterable[Fields], *, reason: str | None = None
    ) -> Plan:
        return await self._call(plan_calls.replan(plan_id, step_id, alternatives, reason))

    async def pause_plan(self, plan_id: str, *, reason: str | None = None) -> Plan:
        return await self._call(plan_calls.steer(plan_id, "pause", reason))

    async def resume_plan(self, plan_id: str, *, reason: str | None = None) -> Plan:
        return await self._call(plan_calls.steer(plan_id, "resume", reason))

    async def cancel_plan(self, plan_id: str, *, reason: str | None = None) -> Plan:
        return await self._call(plan_calls.steer(plan_id, "cancel", reason))

    def worker(
        self,
        handlers: Handlers,
        *,
        plan_id: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        lease_ms: int | timedelta | None = None,
    ) -> AsyncWorker:
        return AsyncWorker(self._engine, self._settings, handlers, plan_id, concurrency, lease_ms)

    @abstractmethod
    async def _call(self, call: Call[A]) -> A: ...
