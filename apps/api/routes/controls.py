"""Health, and operators' orders. An order binds the next decision, and needs no approval."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from rest_framework.request import Request

from apps.admission import orders
from apps.admission.queries import checkups
from apps.api.authentication import token_of
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import ViewSet, action
from apps.configuration.models import Resource
from apps.kernel.health.condition import Status
from apps.kernel.model.problems import not_found
from apps.kernel.model.values import Text
from apps.kernel.monitoring.controls import BandOrder, CircuitOrder, Controls, Heartbeat, Order, Resume
from apps.kernel.queries.health import Health, OrderInForce, Scores
from apps.tenancy import access, identities
from apps.tenancy.actor import Actor

Agent = Annotated[Text | None, Meta(description="Without it, the whole tenant")]


class ResourceHealth(Health, kw_only=True):
    """Rates are shares of recent outcomes. A tenant gets no `actor` or `reason` of a shared one's orders,
    and null for the figures that tell its total use."""

    status: Status
    bottleneck: str
    scores: Scores | None
    throughput_per_second: float | None  # type: ignore[assignment]
    load: float | None  # type: ignore[assignment]
    drain_ms: int | None  # type: ignore[assignment]


class CircuitChange(CircuitOrder, frozen=True, kw_only=True):
    """OPEN holds it open, until `until` or a CLOSED. CLOSED also ends every rest."""

    state: Literal["OPEN", "CLOSED"] = "OPEN"
    """`OPEN` holds it open, with no probes. `CLOSED` ends every circuit and rest at once."""


class CallerPause(Order, frozen=True, kw_only=True):
    agent_id: Agent = None


class CallerResume(Resume, frozen=True, kw_only=True):
    agent_id: Agent = None


class Pause(OrderInForce, kw_only=True):
    tenant_id: str
    agent_id: str | None


class Pauses(View):
    results: list[Pause]


@routed("/resources")
class ResourceControls(ViewSet):
    tag = "Health and controls"

    @action("GET")
    def health(self, request: Request, id: str) -> ResourceHealth:
        """Its health, circuit, band and orders."""
        row = access.get(self.actor, Resource, id)
        orders.require_in_service(row)
        return _health(self, row)

    @action("POST")
    def pause(self, request: Request, id: str, body: Order) -> ResourceHealth:
        """Grant nothing more; work waits or goes to a stand-in."""
        return self._order(id, lambda controls: controls.pause(id, body))

    @action("POST")
    def drain(self, request: Request, id: str, body: Order) -> ResourceHealth:
        """Serve its queue, and take nothing new."""
        return self._order(id, lambda controls: controls.drain(id, body))

    @action("POST")
    def resume(self, request: Request, id: str, body: Resume) -> ResourceHealth:
        """End a pause, a drain or a wait for heartbeats."""
        return self._order(id, lambda controls: controls.resume(id, body))

    @action("POST")
    def circuit(self, request: Request, id: str, body: CircuitChange) -> ResourceHealth:
        """Open or close its circuit."""
        return self._order(id, lambda controls: controls.circuit(id, body))

    @action("POST")
    def band(self, request: Request, id: str, body: BandOrder) -> ResourceHealth:
        """Override its band for a while, or stop doing so."""
        return self._order(id, lambda controls: controls.band(id, body))

    @action("POST")
    def heartbeat(self, request: Request, id: str, body: Heartbeat) -> ResourceHealth:
        """A resource reports for itself."""
        return self._order(id, lambda controls: controls.heartbeat(id, body))

    def _order(self, id_: str, give: Callable[[Controls], None]) -> ResourceHealth:
        return _health(self, orders.to_resource(self.actor, id_, give))


@routed("/pauses")
class CallersPaused(ViewSet):
    tag = "Health and controls"

    def list(self, request: Request) -> Pauses:
        """The tenants and agents that are paused."""
        return _pauses(self)


@routed("/tenants")
class TenantControls(ViewSet):
    tag = "Health and controls"

    @action("POST")
    def pause(self, request: Request, id: str, body: CallerPause) -> Pauses:
        """Hold back a tenant's work, or one agent's."""
        orders.pause_caller(_as_issued(self, id), id, body.agent_id, body)
        return _pauses(self, id)

    @action("POST")
    def resume(self, request: Request, id: str, body: CallerResume) -> Pauses:
        """End the pause of a tenant, or of one agent."""
        orders.resume_caller(_as_issued(self, id), id, body.agent_id, body)
        return _pauses(self, id)


def _as_issued(view: ViewSet, tenant_id: str) -> Actor:
    """Capacity-Tenant narrows what a key reaches, but the platform's pause is the platform's all the same."""
    orders.governed_tenant(view.actor, tenant_id)
    return identities.of_key(token_of(view.request)) or view.actor


def _health(view: ViewSet, row: Resource) -> ResourceHealth:
    for _row, state, health, is_whole in checkups.of(view.actor, [row]):
        totals = () if is_whole else ("throughput_per_second", "load", "drain_ms")
        seen: dict[str, Any] = msgspec.structs.asdict(health) | dict.fromkeys(totals)
        return ResourceHealth(
            **seen,
            status=state.status,
            bottleneck=state.bottleneck,
            scores=state.health if is_whole else None,
        )
    raise not_found("resource", row.id)


def _pauses(view: ViewSet, only: str | None = None) -> Pauses:
    return Pauses(
        results=[
            Pause(**msgspec.structs.asdict(order), tenant_id=tenant, agent_id=agent)
            for (tenant, agent), order in checkups.pauses(view.actor).items()
            if only in (None, tenant)
        ]
    )
