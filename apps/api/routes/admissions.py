"""Finding admissions, and what an owner does to a waiter. Asking and finishing are the planner's routes."""

from collections import Counter
from datetime import datetime

import msgspec
from rest_framework.request import Request

from apps.admission.models import Admission
from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.planner.bodies import Cancel
from apps.api.routing import routed
from apps.api.viewsets import ViewSet, action
from apps.attention import waiters
from apps.audit import clock
from apps.insights import corrections
from apps.kernel.model.answers import Answer, as_stored
from apps.kernel.model.corrections import Correction
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import forbidden
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Priority, Text
from apps.listing.admissions import AdmissionFilters
from apps.tenancy import keys
from apps.tenancy.actor import Actor


class ListedAdmission(Answer, kw_only=True):
    """As it was last stored. `cost` is by currency: the estimate while it runs, then the charge."""

    created_at: datetime
    idempotency_key: str | None
    workflow_id: str | None
    user_id: str | None
    agent_id: str | None
    labels: dict[str, str]
    capability: str | None
    resources: list[str]
    cost: dict[str, str]


class NewPriority(Shape, frozen=True, kw_only=True):
    priority: Priority
    reason: Text | None = None


@routed("/admissions")
class Admissions(ViewSet):
    queryset = Admission.objects.all()
    filterset_class = AdmissionFilters
    ordering = "-id"
    seen_by = "planner"
    permission_classes = needs(read="planner")

    def list(self, request: Request, query: Paging) -> Page[ListedAdmission]:
        """List admissions, newest first."""
        check_may_list(self.actor)
        now = to_ms(clock.now())
        return self.page(lambda row: _listed(row, now))

    @action("POST")
    def reprioritise(self, request: Request, id: str, body: NewPriority) -> Answer:
        """Give a waiter another priority."""
        return waiters.reprioritise(self.actor, id, body.priority, reason=body.reason or "")

    @action("POST")
    def dequeue(self, request: Request, id: str, body: Cancel) -> Answer:
        """Cancel it, but only if it is still waiting."""
        return waiters.dequeue(self.actor, id, reason=body.reason or "")

    @action("POST")
    def correct(self, request: Request, id: str, body: Correction) -> ListedAdmission:
        """Correct what it, or a booking, was charged."""
        corrections.correct(self.actor, id, body)
        return _listed(Admission.objects.get(pk=id), to_ms(clock.now()))


def check_may_list(actor: Actor) -> None:
    """A limited key would learn the ids of work that it may not ask for."""
    unlimited = keys.live().filter(resources=None, capabilities=None)
    if actor.binding and not actor.holds_anywhere("viewer"):
        raise forbidden("A bound planner key cannot list admissions or plans.")
    if not (actor.holds_anywhere("viewer") or unlimited.filter(id=actor.id.removeprefix("key:")).exists()):
        raise forbidden("A key that is limited to resources or capabilities cannot list admissions or plans.")


def _listed(row: Admission, now: int) -> ListedAdmission:
    admission = row.decoded()
    request = admission.request
    cost: Counter[str] = Counter()
    for line in admission.used if admission.granted_at else ():
        cost[line.currency] += line.money
    asked = [each.resource_id for each in request.requirements or () if each.resource_id]
    return ListedAdmission(
        **msgspec.structs.asdict(as_stored(admission, now)),
        created_at=row.created_at,
        idempotency_key=request.idempotency_key,
        workflow_id=request.workflow_id,
        user_id=admission.user,
        agent_id=request.agent_id,
        labels=request.labels or {},
        capability=request.capability,
        resources=[line.resource for line in admission.lines] or list(dict.fromkeys(asked)),
        cost={currency: to_decimal(nanos) for currency, nanos in cost.items() if currency},
    )
