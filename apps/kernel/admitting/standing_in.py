"""What a plan's alternative takes over from its step's capability.

The planner writes the alternative. So it bears every demand that the capability does, and has the
capability's protection only on resources that the operator has approved as stand-ins.
"""

from msgspec.structs import replace

from apps.kernel.limits.demand import Demand
from apps.kernel.model.admission import Admission
from apps.kernel.model.values import DEGREE
from apps.kernel.state.state import State


def stand_in(state: State, admission: Admission, capability_id: str) -> Demand:
    catalog, request = state.catalog, admission.request
    admission.stands_in_for = capability_id
    if work_class := catalog.class_rules.class_of(admission, capability_id):
        reliability = (request.min_reliability_percent, work_class.min_reliability_percent)
        admission.request = replace(
            request,
            min_trust=max(request.min_trust, work_class.min_trust, key=DEGREE.__getitem__),
            min_reliability_percent=max(filter(None, reliability), default=None),
        )
    demand = state.demands.of(admission)
    capability = catalog.capabilities.get(capability_id)
    if capability and capability.protected and demand.named_resources <= set(capability.approved_stand_ins):
        admission.is_protected = True
    return demand
