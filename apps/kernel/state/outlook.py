"""How a plan would be served just now, as `plans.outlook` works it out."""

from typing import NamedTuple

from apps.kernel.limits.meter import Meter
from apps.kernel.model.catalog import Catalog
from apps.kernel.scheduler.open_work import OpenWork


class Way(NamedTuple):
    """A route, with the admission that it would make."""

    route: int
    work: OpenWork
    items: int = 1


class Draw(NamedTuple):
    """What one run of a step takes of one limit."""

    meter: Meter
    amount: int
    ceiling: int
    """The meter's own, or for a pool that of all its members together."""


class StepOutlook(NamedTuple):
    way: Way | None
    draws: list[Draw]
    costs: dict[str, int]
    duration_ms: float | None
    concurrency: int
    """Runs at once."""
    width: int = 1
    """The slots that one run holds."""
    batch: int = 1
    """The items in one run."""

    def runs(self, items: int) -> int:
        return -(-items // self.batch)

    def taken_by(self, items: int, of_a_run: int) -> int:
        """Of something that is used up. A last, smaller batch takes less."""
        return -(-items * of_a_run // self.batch)

    @property
    def slots(self) -> int:
        return self.concurrency * self.width


class Outlook(NamedTuple):
    steps: list[StepOutlook]
    window: int
    resources: set[str]
    catalog: Catalog
    made_at: int
