"""Which class a request is in: that of the first rule that it matches.

Rules are tried by their class's `precedence`, then the one with more conditions first, then by id.
"""

from collections import defaultdict
from collections.abc import Iterable
from heapq import merge

from apps.kernel.model.admission import Admission
from apps.kernel.model.limits import EACH
from apps.kernel.model.schema import ClassRule, WorkClass


class ClassRules:
    def __init__(self, classes: Iterable[WorkClass]) -> None:
        self._rules = sorted(
            ((rule, each) for each in classes for rule in each.rules),
            key=lambda pair: (pair[1].precedence, -_conditions_in(pair[0]), pair[1].id),
        )
        self._by_tenant: dict[str, list[int]] = defaultdict(list)
        """Places in `_rules`, so that a request is tried against no other tenant's."""
        for place, (rule, _) in enumerate(self._rules):
            self._by_tenant[rule.tenant].append(place)

    def class_of(self, admission: Admission, capability: str | None) -> WorkClass | None:
        for place in merge(self._by_tenant.get(admission.tenant, ()), self._by_tenant.get(EACH, ())):
            rule, work_class = self._rules[place]
            if _matches(rule, admission, capability):
                return work_class
        return None


def _matches(rule: ClassRule, admission: Admission, capability: str | None) -> bool:
    request = admission.request
    labels = request.labels or {}
    return (
        _is_met(rule.capability, capability)
        and _is_met(rule.user, admission.user)
        and _is_met(rule.agent, request.agent_id)
        and _is_met(rule.workflow, request.workflow_id)
        and all(_is_met(value, labels.get(name)) for name, value in rule.labels.items())
    )


def _is_met(wanted: str | None, value: str | None) -> bool:
    return wanted in (None, value) or (wanted == EACH and value is not None)


def _conditions_in(rule: ClassRule) -> int:
    named = (rule.tenant != EACH, rule.capability, rule.user, rule.agent, rule.workflow)
    return sum(map(bool, named)) + len(rule.labels)
