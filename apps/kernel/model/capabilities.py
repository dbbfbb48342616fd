"""What work of a capability needs: in full or in a reduced mode, for one item or for a batch."""

from msgspec.structs import replace

from apps.kernel.model.money import to_decimal, to_nanos
from apps.kernel.model.schema import Capability, Requirement, WorstCase
from apps.kernel.model.units import fields_of


def needs_of(capability: Capability, mode_id: str | None, items: int | None) -> tuple[Requirement, ...]:
    """Empty if it no longer has that mode."""
    needs = capability.resources
    if mode_id:
        needs = next((each.resources for each in capability.reduced_modes if each.id == mode_id), ())
    return for_a_batch(needs, items) if items else needs


def every_need_of(capability: Capability) -> list[tuple[str, Requirement]]:
    """Of all its modes, each with its field."""
    lists = [("resources", capability.resources)]
    lists += [
        (f"reducedModes[{at}].resources", each.resources) for at, each in enumerate(capability.reduced_modes)
    ]
    return [(f"{field}[{at}]", each) for field, needs in lists for at, each in enumerate(needs)]


def for_a_batch(needs: tuple[Requirement, ...], items: int) -> tuple[Requirement, ...]:
    """What is used up grows with the items. What is held, such as slots, and the duration are a batch's."""
    return tuple(
        replace(
            each,
            **_amounts(each, items),
            quantity=each.quantity * items,
            cost=each.cost and to_decimal(to_nanos(each.cost) * items),
            worst_case=each.worst_case and replace(each.worst_case, **_amounts(each.worst_case, items)),
        )
        for each in needs
    )


def _amounts(stating: Requirement | WorstCase, items: int) -> dict[str, object]:
    named: dict[str, object] = {name: getattr(stating, name) * items for _, name in fields_of(type(stating))}
    return named | {"amounts": stating.amounts and {unit: n * items for unit, n in stating.amounts.items()}}
