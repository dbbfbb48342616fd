"""From a request to an admission that is ready to be decided: who may ask, and what it inherits."""

from apps.kernel.admitting.classes import classify
from apps.kernel.admitting.fitting import fitted
from apps.kernel.admitting.inheritance import inherit
from apps.kernel.admitting.priorities import priority_of
from apps.kernel.admitting.standing_in import stand_in
from apps.kernel.admitting.timing import check_not_too_far
from apps.kernel.limits.demand import Demand
from apps.kernel.limits.long_leases import term_outlasted_by
from apps.kernel.model.admission import GATEWAY, Admission
from apps.kernel.model.problems import conflict, forbidden, invalid, not_found
from apps.kernel.model.requests import AdmissionRequest, Caller
from apps.kernel.routing.binding import bind
from apps.kernel.scheduler import deadlines
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State


def receive(
    state: State,
    caller: Caller,
    tenant: str,
    request: AdmissionRequest,
    admission_id: str,
    earlier: Admission | None,
    *,
    is_step: bool = False,
    stands_in_for: str | None = None,
) -> OpenWork:
    """Raises a problem for a request that cannot be decided. Changes nothing.

    `earlier` is the same request as it was once deferred, shed or expired. A plan counts its own retries.
    """
    now, catalog = state.now, state.catalog
    if request.not_before:
        check_not_too_far(request.not_before, now)
    created_at = earlier.created_at if earlier else now
    admission = Admission(
        admission_id,
        tenant,
        request,
        priority_of(catalog, caller, request),
        created_at,
        now,
        now,
        state.journal.number + 1,
        catalog.revision,
        request.user_id,
    )
    if caller.is_gateway:
        admission.holder = GATEWAY
    if request.deadline or request.max_latency_ms or request.parent_id:
        parent = _parent(state, tenant, request.parent_id) if request.parent_id else None
        admission.deadline = deadlines.deadline_of(request, created_at, parent)
        if parent:
            admission.ancestors = (*parent.ancestors, parent.id)
            inherit(admission, parent)
    admission.user = admission.user or request.default_user_id
    if request.retry_of and not is_step:
        previous = named(state, tenant, request.retry_of, "retryOf", caller)
        admission.first_attempt = previous.first_attempt or previous.id
    if request.lease_ms:
        admission.outlasts_ms = term_outlasted_by(request.lease_ms)
    if request.capability in catalog.capabilities:
        admission.is_protected = catalog.capabilities[request.capability].protected
    if catalog.classes:
        classify(catalog, caller, admission, is_step=is_step)
    demand = stand_in(state, admission, stands_in_for) if stands_in_for else state.demands.of(admission)
    if caller.is_limited and not caller.reaches(request.capability, demand.named_resources):
        raise forbidden("This key is limited to other resources or capabilities.")
    work = ready_to_decide(state, admission, demand)
    if earlier:
        admission.since = max(earlier.since, now - work.demand.terms.max_wait_ms)
    return work


def ready_to_decide(state: State, admission: Admission, demand: Demand) -> OpenWork:
    """Bound to resources, and with the terms on which it may wait from now."""
    request, now = admission.request, state.now
    work = bind(state, admission, demand) if demand.choices else OpenWork.asking(admission, demand)
    demand = work.demand
    admission.picks = demand.picks
    if request.fit_to_budget:
        work = fitted(state, work)
    if request.max_cost is not None and len({line.currency for line in demand.hold.lines if line.money}) > 1:
        raise invalid("maxCost", "These resources are priced in different currencies, which cannot be added.")
    terms = demand.terms
    max_wait_ms = (
        terms.max_wait_ms if request.max_wait_ms is None else min(request.max_wait_ms, terms.max_wait_ms)
    )
    admission.expires_at = now + max_wait_ms
    admission.lease_ms = request.lease_ms or terms.lease_ms
    return work


def named(state: State, tenant: str, admission_id: str, field: str, by: Caller | None = None) -> Admission:
    """With `by`, only one that this caller reaches. Another's work can still be a parent."""
    admission = state.find(admission_id)
    if admission is None or admission.tenant != tenant or (by and not admission.is_within(by)):
        raise not_found("admission", admission_id, field)
    return admission


def _parent(state: State, tenant: str, parent_id: str) -> Admission:
    parent = named(state, tenant, parent_id, "parentId")
    if not parent.started_at:
        raise conflict("NOT_ADMITTED", "The parent has not been admitted, so it can have no children.")
    return parent
