"""The kernel as a whole, at this moment."""

from typing import NamedTuple

from apps.kernel.model.catalog import Catalog
from apps.kernel.queries.query import query
from apps.kernel.state.state import State


class Moment(NamedTuple):
    catalog: Catalog
    now: int


@query
def moment(state: State) -> Moment:
    return Moment(state.catalog, state.now)


@query
def has_open_work(state: State) -> bool:
    return bool(state.open or state.scheduled.by_id or state.plans.running)
