"""The first-come baseline: one tenant and priority, no deadlines or pacing, and a queue that takes all."""

from msgspec.structs import replace

from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import Configuration, QueuePolicy, Tenant
from apps.kernel.model.values import DAY_MS, NEVER, SECOND_MS

_EVERYONE = "everyone"


def accepting_everything(configuration: Configuration) -> Configuration:
    queue = QueuePolicy(max_depth=NEVER, max_wait_ms=366 * DAY_MS, claim_within_ms=10 * SECOND_MS)
    return replace(
        configuration,
        tenants=(Tenant(id=_EVERYONE),),
        resources=tuple(
            replace(
                each,
                queue=queue,
                reserved_for_critical=0,
                burst_percent=100,
                floor_percent={},
                windows=(),
                tenant_scope="GLOBAL",
            )
            for each in configuration.resources
        ),
        windows=None,
        quotas=(),
        budgets=(),
    )


def anonymous(request: AdmissionRequest) -> tuple[str, AdmissionRequest]:
    return _EVERYONE, replace(
        request, priority="NORMAL", deadline=None, max_wait_ms=None, max_latency_ms=None, not_before=None
    )
