"""The calls that hold nothing, as both clients offer them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from typing import Any

from capacity_client import reads
from capacity_client.answers import Admission, Answer, Balance, Snapshot, TopUp
from capacity_client.metering.outcomes import Outcome


class Lookups(ABC):
    def dry_run(self, **fields: Any) -> Admission:
        """What `admit` would be told now, with its estimate. Nothing is held or stored."""
        return self._call(reads.dry_run(fields))

    def snapshot(self, **query: Any) -> Snapshot:
        """Each resource that the key may use, as it stands. It is advice, and holds nothing."""
        return self._call(reads.snapshot(query))

    def budget_balance(self, budget_id: str, **selectors: Any) -> Balance:
        """One counter, chosen by `selectors` such as `user` or `labels`. `at` chooses another period."""
        return self._call(reads.balance("budgets", budget_id, selectors))

    def quota_balance(self, quota_id: str, **selectors: Any) -> Balance:
        """One counter, chosen by `selectors` such as `user` or `labels`. `at` chooses another period."""
        return self._call(reads.balance("quotas", quota_id, selectors))

    def admission(self, admission_id: str) -> Admission:
        """The admission as it stands. Reading it collects no offer."""
        return self._call(reads.admission(admission_id))

    def admissions(self, **filters: Any) -> Iterator[Admission]:
        """Newest first, a page at a time. `from_` stands for `from`."""
        page = None
        while page is None or page.next:
            page = self._call(reads.admissions(filters, page))
            yield from map(Admission, page.raw["results"])

    def explanation(self, admission_id: str) -> Answer:
        """Each limit that was checked for it, its charges, and every step with its time."""
        return self._call(reads.explanation(admission_id))

    def reconcile(self, admission_id: str, outcome: Outcome, **fields: Any) -> Admission:
        """Says what became of an UNKNOWN or LEASE_EXPIRED admission, with its `usage` if known."""
        return self._call(reads.reconcile(admission_id, outcome, fields))

    def book_usage(self, *, resource: str | None = None, **fields: Any) -> Answer:
        """Books spend that was never admitted, an opening balance or a credit. It needs a `reason`."""
        return self._call(reads.book_usage(resource, fields))

    def top_up(self, budget_id: str, amount: Decimal | str | float, *, reason: str, **fields: Any) -> TopUp:
        """Adds money to a prepaid budget. `fields` are `expires_at`, `idempotency_key` and the selectors."""
        return self._call(reads.top_up(budget_id, amount, reason, fields))

    def top_ups(self, budget_id: str, **filters: Any) -> Iterator[TopUp]:
        """Newest first, a page at a time."""
        page = None
        while page is None or page.next:
            page = self._call(reads.top_ups(budget_id, filters, page))
            yield from map(TopUp, page.raw["results"])

    def erase_user(self, user: str, *, tenant: str, reason: str = "") -> Answer:
        """Replaces an end user's id with the answer's `alias`, for good. It needs a platform admin's key."""
        return self._call(reads.erase_user(user, tenant, reason))

    def discover(self, **fields: Any) -> Answer:
        """Adds as drafts what an `upstream` or an `openapi` document offers. It needs an owner's key.

        The document is text or a mapping. `dry_run=True` only shows the drafts, which are in `objects`.
        """
        return self._call(reads.discover(fields))

    def usage(self, **query: Any) -> Answer:
        """The cost report. `from_` stands for its `from`."""
        return self._call(reads.usage(query))

    def forecast(
        self,
        *,
        resource: str | None = None,
        quota: str | None = None,
        budget: str | None = None,
        **query: Any,
    ) -> Answer:
        """The forecast of one resource, quota or budget. It needs a viewer's key."""
        return self._call(reads.forecast(resource, quota, budget, query))

    @abstractmethod
    def _call(self, call: reads.Call[reads.A]) -> reads.A: ...


class AsyncLookups(ABC):
    async def dry_run(self, **fields: Any) -> Admission:
        return await self._call(reads.dry_run(fields))

    async def snapshot(self, **query: Any) -> Snapshot:
        return await self._call(reads.snapshot(query))

    async def budget_balance(self, budget_id: str, **selectors: Any) -> Balance:
        return await self._call(reads.balance("budgets", budget_id, selectors))

    async def quota_balance(self, quota_id: str, **selectors: Any) -> Balance:
        return await self._call(reads.balance("quotas", quota_id, selectors))

    async def admission(self, admission_id: str) -> Admission:
        return await self._call(reads.admission(admission_id))

    async def admissions(self, **filters: Any) -> AsyncIterator[Admission]:
        page = None
        while page is None or page.next:
            page = await self._call(reads.admissions(filters, page))
            for raw in page.raw["results"]:
                yield Admission(raw)

    async def explanation(self, admission_id: str) -> Answer:
        return await self._call(reads.explanation(admission_id))

    async def reconcile(self, admission_id: str, outcome: Outcome, **fields: Any) -> Admission:
        return await self._call(reads.reconcile(admission_id, outcome, fields))

    async def book_usage(self, *, resource: str | None = None, **fields: Any) -> Answer:
        return await self._call(reads.book_usage(resource, fields))

    async def top_up(
        self, budget_id: str, amount: Decimal | str | float, *, reason: str, **fields: Any
    ) -> TopUp:
        return await self._call(reads.top_up(budget_id, amount, reason, fields))

    async def top_ups(self, budget_id: str, **filters: Any) -> AsyncIterator[TopUp]:
        page = None
        while page is None or page.next:
            page = await self._call(reads.top_ups(budget_id, filters, page))
            for raw in page.raw["results"]:
                yield TopUp(raw)

    async def erase_user(self, user: str, *, tenant: str, reason: str = "") -> Answer:
        return await self._call(reads.erase_user(user, tenant, reason))

    async def discover(self, **fields: Any) -> Answer:
        return await self._call(reads.discover(fields))

    async def usage(self, **query: Any) -> Answer:
        return await self._call(reads.usage(query))

    async def forecast(
        self,
        *,
        resource: str | None = None,
        quota: str | None = None,
        budget: str | None = None,
        **query: Any,
    ) -> Answer:
        return await self._call(reads.forecast(resource, quota, budget, query))

    @abstractmethod
    async def _call(self, call: reads.Call[reads.A]) -> reads.A: ...
