"""A plan is started once, and each of its steps is done, in order, and not handed out again."""

from collections.abc import Iterator

from chaos.history import History, Work


def run_once(history: History) -> Iterator[str]:
    for plan in history.plans:
        if len(plan.ids) > 1:
            yield f"{plan.key} became {len(plan.ids)} plans."
        # A step whose lease ran out is tried again, whatever its worker says later.
        in_time = [each for each in plan.claimed if not history.has_run_out(each[2])]
        done = _done_at(history, in_time)
        for item, step, work in plan.claimed:
            claimed_at = next((each.number for each in history.trail(work) if each.state == "ADMITTED"), 0)
            if claimed_at > done.get((item, step), claimed_at):
                yield f"{work} is step {step} of item {item} of {plan.key}, which was already done."


def run_to_the_end(history: History) -> Iterator[str]:
    for plan in history.plans:
        done = _done_at(history, plan.claimed)
        if (plan.state, len(done)) != ("COMPLETED", 2 * plan.items):
            yield f"{plan.key} is {plan.state}, with {len(done)} of {2 * plan.items} steps done."
        for item, step, work in plan.claimed:
            first_done_at = done.get((item, "first"), float("inf"))
            if step == "second" and any(each.number < first_done_at for each in history.trail(work)):
                yield f"Item {item} of {plan.key} began its second step before its first was done."


def _done_at(history: History, claimed: list[tuple[str, str, Work]]) -> dict[tuple[str, str], int]:
    """For an item and a step, the number of the first record of its success."""
    done: dict[tuple[str, str], int] = {}
    for item, step, work in claimed:
        for record in history.trail(work):
            if record.state == "COMPLETED":
                done[item, step] = min(record.number, done.get((item, step), record.number))
    return done
