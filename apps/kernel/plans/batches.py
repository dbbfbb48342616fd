"""Which of a step's ready items go together in one admission, and how many its limits allow."""

from itertools import islice, takewhile

from apps.kernel.model.admission import Admission
from apps.kernel.model.problems import invalid
from apps.kernel.model.requests import Report
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State


def largest_batch(state: State, one_item: OpenWork, wanted: int) -> int:
    """Within its capability's size, its resources' sizes as they have adapted, and what a limit can hold."""
    admission, hold = one_item.admission, one_item.hold
    capability = state.catalog.capabilities.get(admission.request.capability or "")
    sizes = [wanted, (capability and capability.max_batch_size) or wanted]
    for line in hold.lines:
        if line.asked and (size := state.meters.gate(line.resource).batch_size(admission.who)):
            sizes.append(size // line.asked)
    sizes += [
        meter.ceiling_at(state.now) // amount
        for meter, amount in hold.binding
        if amount and meter.limit.remembers
    ]
    return max(1, min(sizes))


def next_batch(state: State, plan: Plan, index: int, size: int) -> list[int]:
    """The items' numbers; none if it is worth waiting for more.

    A batch that is not full goes only if no more items are to come, or the step has nothing else to do
    (Nagle's rule). An item is retried alone, so that one bad item fails no others. One that has an approval
    goes alone too, since what was approved is its own route.
    """
    ready = plan.ready[index]

    def may_share(entry: tuple[int, int]) -> bool:
        attempts, number = entry
        return not attempts and number not in plan.approvals

    if size == 1 or not may_share(ready[0]):
        return [ready[0][1]]
    fresh = [number for _, number in takewhile(may_share, islice(ready, size))]
    may_fill = len(fresh) < size and plan.count(index, "PENDING") and state.plans.open_of(plan, index)
    return [] if may_fill else fresh


def check_items(admission: Admission, report: Report) -> None:
    left = {item_id for _, item_id in admission.step.items} if admission.step else set()
    for index, each in enumerate(report.items):
        if each.item_id not in left:
            raise invalid(
                f"items[{index}].itemId", "It is not an item of this step's batch, or is given twice."
            )
        left.remove(each.item_id)
