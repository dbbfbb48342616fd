"""Topping up a prepaid budget, and noting what lapses. Who may do it is checked before it gets here."""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from apps.kernel.charging.charges import warn
from apps.kernel.limits.prepaid import Prepaid
from apps.kernel.model.counters import ON_DEMAND, SEPARATOR
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.model.money import to_decimal, to_nanos
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.problems import conflict, invalid, key_reused, not_found
from apps.kernel.model.records import SYSTEM, Audit
from apps.kernel.model.requests import Caller
from apps.kernel.model.top_ups import ToppedUp, TopUp, TopUpRequest
from apps.kernel.model.values import DAY_MS, NEVER
from apps.kernel.model.wallet import Wallet
from apps.kernel.state.figures import figures_of
from apps.kernel.state.state import State

MOST_STRETCHES = 1000
"""A counter is written whole at each charge. A top-up that expires makes two."""


class _Receipt:
    """A cell which says that something has been done, so that it is done once."""

    def __init__(self, state: State, *name: str, until: int) -> None:
        self.key = ON_DEMAND + SEPARATOR.join(name)
        self.value: Any = None
        self._cells, self._until = state.cells, until
        if unstored := state.cells.changed.get(self.key):
            self.value = unstored.dump()
            return
        state.cells.peek(self)
        if state.cells.unread:
            state.cells.read()

    def sign(self, value: object) -> None:
        self.value = msgspec.to_builtins(value)
        self._cells.changed[self.key] = self

    def dump(self) -> Any:
        return self.value

    def load(self, value: Any) -> None:
        self.value = value

    def expires_at(self, now: int) -> int:
        return self._until


class TopUps:
    def __init__(self, state: State, dispatch: Callable[[], None]) -> None:
        self._state = state
        self._dispatch = dispatch

    def add(self, caller: Caller, budget_id: str, request: TopUpRequest) -> ToppedUp:
        state, limit = self._state, self._limit(budget_id)
        counter = self._counter(limit, request.scope_in(limit))
        top_up, receipt = self._drafted(caller, counter, request), None
        if key := request.idempotency_key:
            receipt = _Receipt(state, "top-up", budget_id, counter.tenant, key, until=NEVER)
        if receipt and receipt.value:
            earlier = msgspec.convert(receipt.value, TopUp)
            if earlier.terms != top_up.terms:
                raise key_reused()
            return ToppedUp(earlier, True, figures_of(state, counter))
        self._check(counter, top_up)
        top_up.id = state.new_id(state.now)
        if receipt:
            receipt.sign(top_up)
        self._fund(counter, top_up)
        self._note(top_up, counter, "topUp", caller, top_up.amount)
        self._dispatch()
        return ToppedUp(top_up, False, figures_of(state, counter))

    def lapse(self, expired: Iterable[TopUp]) -> None:
        """Their money stopped counting as they expired. This tells the trail, and whatever waits."""
        state = self._state
        for top_up in expired:
            assert top_up.expires_at
            limit = state.catalog.remembering.get(top_up.identity)
            receipt = _Receipt(state, "lapse", top_up.id, until=state.now + DAY_MS)
            if limit is None or receipt.value or state.now < top_up.expires_at:
                continue
            receipt.sign(True)
            counter = self._counter(limit, top_up.scope)
            lost = sum(each.amount for each in counter.remainders(state.now) if each.top_up_id == top_up.id)
            self._note(replace(top_up, lapsed=lost), counter, "lapse", Caller(SYSTEM), lost)
            state.cells.changed[counter.key] = counter
            state.lanes.wake(counter)
            warn(state, counter)
        self._dispatch()

    def open(self, limit: Limit, wallets: Mapping[Scope, Wallet]) -> None:
        """For a replay: the counters as they stood when it begins."""
        for scope, wallet in wallets.items():
            self._counter(limit, scope).load(wallet.as_cell())

    def repeat(self, recorded: TopUp) -> None:
        """For a replay."""
        self._fund(self._counter(self._limit(recorded.budget), recorded.scope), recorded)
        self._dispatch()

    def _limit(self, budget_id: str) -> Limit:
        limit = self._state.catalog.allowances.get(f"BUDGET/{budget_id}")
        if limit is None:
            raise not_found("budget", budget_id)
        if not limit.is_prepaid:
            raise conflict("NOT_PREPAID", f"{budget_id} is not prepaid. Raise its limit instead.")
        return limit

    def _counter(self, limit: Limit, scope: Scope) -> Prepaid:
        counter = self._state.meters.meter(limit, scope)
        assert isinstance(counter, Prepaid)
        counter.room(self._state.now)
        return counter

    def _drafted(self, caller: Caller, counter: Prepaid, request: TopUpRequest) -> TopUp:
        limit = counter.limit
        return TopUp(
            id="",
            budget=limit.id,
            identity=limit.identity,
            scope=counter.scope,
            tenant=counter.tenant,
            selectors=limit.owner_of(counter.scope).named(),
            amount=to_nanos(request.amount),
            currency=limit.currency,
            at=self._state.now,
            after_number=self._state.journal.number,
            expires_at=to_ms(request.expires_at) if request.expires_at else None,
            actor=caller.name or caller.actor,
            reason=request.reason or "",
            idempotency_key=request.idempotency_key,
        )

    def _check(self, counter: Prepaid, top_up: TopUp) -> None:
        catalog = self._state.catalog
        known: dict[str, Container[str]] = {
            "tenant": catalog.weights,
            "capability": catalog.capabilities,
            "resource": catalog.resources,
        }
        for name, ids in known.items():
            if name in top_up.selectors and top_up.selectors[name] not in ids:
                raise not_found(name, top_up.selectors[name], name)
        if not top_up.amount:
            raise invalid("amount", "It must be above 0.")
        if top_up.expires_at is not None and top_up.expires_at <= max(top_up.at, counter.wallet.topped_at):
            raise invalid("expiresAt", "It must be in the future.")
        if counter.wallet.open_stretches(top_up.at) >= MOST_STRETCHES:
            raise conflict(
                "TOO_MANY_TOP_UPS", "This balance has too many top-ups that are recent or yet to expire."
            )

    def _fund(self, counter: Prepaid, top_up: TopUp) -> None:
        counter.top_up(top_up.id, top_up.amount, top_up.expires_at or NEVER, self._state.now)
        self._state.give_room(counter)

    def _note(self, top_up: TopUp, counter: Prepaid, action: str, caller: Caller, amount: int) -> None:
        state = self._state
        state.journal.top_ups.append(top_up)
        budgets = state.catalog.published.configuration.budgets
        state.journal.audits.append(
            Audit.by(
                caller,
                state.now,
                action=action,
                kind="budget",
                object_id=top_up.budget,
                tenant=top_up.tenant,
                owner=next(each.owner for each in budgets if each.id == top_up.budget),
                reason=top_up.reason,
                before=None,
                after={
                    "topUpId": top_up.id,
                    "selectors": top_up.selectors,
                    "amount": to_decimal(amount),
                    "currency": top_up.currency,
                    "expiresAt": to_datetime(top_up.expires_at).isoformat() if top_up.expires_at else None,
                    "balance": to_decimal(counter.ceiling - counter.consumed),
                },
            )
        )
