"""What its class gives a request. No request names its class: the operator's rules do."""

from apps.kernel.model.admission import Admission
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.problems import forbidden, invalid
from apps.kernel.model.requests import Caller
from apps.kernel.model.schema import WorkClass
from apps.kernel.model.values import DEGREE, RANK, Priority
from apps.kernel.scheduler.deadlines import counted_from


def classify(catalog: Catalog, caller: Caller, admission: Admission, *, is_step: bool) -> None:
    """Call once it has all that its key and its parent give it."""
    work_class = catalog.class_rules.class_of(admission, admission.request.capability)
    if work_class is None:
        return
    request = admission.request
    admission.work_class, admission.risk = work_class.id, DEGREE[work_class.risk]
    admission.is_protected = admission.is_protected or work_class.protected
    if work_class.priority:
        capability = catalog.capabilities.get(request.capability or "")
        ceilings = (
            work_class.priority,
            request.priority,
            caller.max_priority,
            capability.max_priority if capability else None,
        )
        admission.priority = max(filter(None, ceilings), key=RANK.__getitem__)
    if not is_step:  # A step has its plan's deadline, which was checked when the plan was submitted.
        _settle_deadline(admission, work_class)


def check_within_class(catalog: Catalog, caller: Caller, admission: Admission, priority: Priority) -> None:
    """Only someone who answers for every tenant may move a waiter above its class."""
    work_class = catalog.classes.get(admission.work_class or "")
    if (
        work_class
        and work_class.priority
        and caller.tenants is not None
        and RANK[priority] < RANK[work_class.priority]
    ):
        raise forbidden(f"Work of the class {work_class.id} runs at priority {work_class.priority} at most.")


def _settle_deadline(admission: Admission, work_class: WorkClass) -> None:
    if admission.deadline:
        return
    if work_class.requires_deadline:
        raise invalid("deadline", f"Work of the class {work_class.id} must have a deadline.")
    if work_class.default_deadline_ms:
        admission.deadline = (
            counted_from(admission.request, admission.created_at) + work_class.default_deadline_ms
        )
