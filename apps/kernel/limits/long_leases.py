"""One tenant's long leases hold at most half, rounded up, of anything that tenants hold side by side.

Fair share can only hand out what comes free, so the other half is kept for work that ends within the hour.
People work by the day, so on a HUMAN resource a lease is long only past that.
"""

from collections.abc import Container, Iterator

from apps.kernel.limits.holds import Asker
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.meterings import Metering
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import EACH, Limit, Selectors
from apps.kernel.model.schema import Resource
from apps.kernel.model.values import DAY_MS, HOUR_MS, NEVER
from apps.kernel.structures.cells import Cells

TERMS_MS = (HOUR_MS, DAY_MS)
"""The lengths past which a lease is long somewhere."""


def term_outlasted_by(lease_ms: int) -> int:
    return max((term_ms for term_ms in TERMS_MS if lease_ms > term_ms), default=0)


class LongShare(Gauge):
    """One tenant's long leases on a gauge that it shares."""

    def __init__(self, whole: Meter, tenant: str, catalog: Catalog, cells: Cells) -> None:
        super().__init__(_half_of(whole, catalog), (tenant,), cells)
        self.key = f"long/{tenant}/{whole.key}"
        self.can_be_fenced, self.precedence = False, 1


class LongShares:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._shares: dict[tuple[Meter, str], LongShare] = {}

    def meterings(
        self, catalog: Catalog, asker: Asker, resources: tuple[str, ...], others: list[Metering]
    ) -> Iterator[Metering]:
        """One for each shared gauge among the `others` on which the asker's lease is long."""
        tenant = asker.whose.tenant or ""
        specs = [rules.spec for each in resources if (rules := catalog.resources.get(each))]
        for whole, read, binds_at_zero in others:
            if not isinstance(whole, Gauge):
                continue
            on = [each for each in specs if whole.limit.selectors.resource in (None, EACH, each.id)]
            is_shared = whole.is_shared and (whole.limit.kind != "RESOURCE" or on[0].tenant is None)
            if is_shared and _is_long(asker.outlasts_ms, on):
                if (whole, tenant) not in self._shares:
                    self._shares[whole, tenant] = LongShare(whole, tenant, catalog, self._cells)
                yield self._shares[whole, tenant], read, binds_at_zero

    def follow(self, catalog: Catalog) -> Iterator[Meter]:
        """Call once the gauges have their new limits. Gives the shares whose limit changed."""
        for (whole, _), share in self._shares.items():
            if (limit := _half_of(whole, catalog)) != share.limit:
                share.obey(limit)
                yield share

    def keep_only(self, used: Container[Meter]) -> None:
        self._shares = {key: share for key, share in self._shares.items() if share in used}


def _is_long(outlasts_ms: int, on: list[Resource]) -> bool:
    term_ms = DAY_MS if any(each.type == "HUMAN" for each in on) else HOUR_MS
    longest_ms = min((each.max_lease_ms or NEVER for each in on), default=NEVER)
    return term_ms <= outlasts_ms and term_ms < longest_ms


def _half_of(whole: Meter, catalog: Catalog) -> Limit:
    """A tenant that is the only one has nobody to leave room for."""
    limit, ceiling = whole.limit, whole.limit.ceiling(whole.scope)
    return Limit(
        kind=limit.kind,
        id=limit.id,
        field="longLeases",
        measure=limit.measure,
        amount=ceiling - ceiling // 2 if len(catalog.weights) > 1 else ceiling,
        selectors=Selectors(tenant=EACH),
        enforced=limit.enforced,
    )
