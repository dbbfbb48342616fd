"""The two batches side by side, and whether the admitted one kept its promises."""

from collections.abc import Iterator
from decimal import Decimal

from rich import box
from rich.table import Table

from capacity_platform.demo.batch import Batch


def comparison(admitted: Batch, uncontrolled: Batch, ledger: Decimal) -> Table:
    table = Table("", "With admission", "Without", box=box.SIMPLE_HEAD)
    for (label, ours), (_, theirs) in zip(_figures(admitted), _figures(uncontrolled), strict=True):
        table.add_row(label, ours, theirs)
    table.add_row("Cost in the ledger", f"${ledger:.3f}", "not recorded")
    return table


def broken_promises(admitted: Batch, ledger: Decimal) -> Iterator[str]:
    for service in admitted.services:
        if service.peak > service.limit:
            yield f"{service.name} saw {service.peak} callers at once; its limit is {service.limit}."
    for tenant in admitted.tenants:
        if tenant.decided < tenant.permits:
            yield f"Only {tenant.decided} of the {tenant.permits} permits of {tenant.name} were decided."
    if ledger != admitted.billed:
        yield f"The ledger has ${ledger}, but the services billed ${admitted.billed}."


def _figures(batch: Batch) -> Iterator[tuple[str, str]]:
    for service in batch.services:
        over = " (overloaded)" if service.peak > service.limit else ""
        yield f"{service.name} peak (limit {service.limit})", f"{service.peak}{over}"
    yield "Failed calls", str(sum(service.failures for service in batch.services))
    for tenant in batch.tenants:
        yield f"{tenant.name} permits decided", f"{tenant.decided} of {tenant.permits}"
        ending = ", giving up" if tenant.failed else ""
        yield f"{tenant.name} finished after", f"{tenant.finished_after_s:.1f} s{ending}"
    decided = sum(tenant.decided for tenant in batch.tenants)
    yield "Cost per decided permit", f"${batch.billed / decided:.3f}" if decided else "none decided"
    yield "Cost billed by the services", f"${batch.billed:.3f}"
