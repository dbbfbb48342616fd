"""What work demands of whatever serves it, beyond room: trust, reliability, and approval as a stand-in.

The request, its capability and its class may each demand something, and the strictest holds. So a caller
can add to what the operator demands, and never take from it.
"""

from typing import NamedTuple

from apps.kernel.model.admission import Admission
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.schema import Capability, Requirement
from apps.kernel.model.values import DEGREE

SHORTFALLS = ("TRUST_TOO_LOW", "STAND_IN_NOT_APPROVED", "RELIABILITY_TOO_LOW")
"""The reasons for which a resource does not meet a standard."""


class Standard(NamedTuple):
    trust: int
    reliability_percent: float
    approved: frozenset[str] | None
    """The only resources that may serve it. None: any."""


_NONE = Standard(0, 0, None)


def standard_of(catalog: Catalog, admission: Admission, stated: tuple[Requirement, ...]) -> Standard | None:
    """None if anything will do."""
    request = admission.request
    own = catalog.capabilities.get(request.capability or "")
    replaced = catalog.capabilities.get(admission.stands_in_for or "")
    asking = [
        each for each in (request, own, replaced, catalog.classes.get(admission.work_class or "")) if each
    ]
    lists = [_approved(own, stated), _approved(replaced, ())]
    approved = [each for each in lists if each is not None]
    standard = Standard(
        max(DEGREE[each.min_trust] for each in asking),
        max(each.min_reliability_percent or 0 for each in asking),
        frozenset.intersection(*approved) if approved else None,
    )
    return None if standard == _NONE else standard


def _approved(capability: Capability | None, stated: tuple[Requirement, ...]) -> frozenset[str] | None:
    """A resource that the capability itself names is no stand-in. `stated` are those of the work's mode."""
    if capability is None or not (capability.requires_approved_stand_ins or capability.approved_stand_ins):
        return None
    named = (each.resource_id for each in (*capability.resources, *stated) if each.resource_id)
    return frozenset((*capability.approved_stand_ins, *named))
