"""Ask Capacity Platform before doing work: `with client.admit(resource="compliance-api"): ...`."""

from capacity_client.answers import Admission, Answer, Balance, Grant, Limit, ResourceStatus, Snapshot
from capacity_client.clients import AsyncClient, Client
from capacity_client.errors import (
    ApiError,
    CapacityError,
    ClientClosed,
    Deferred,
    LeaseLost,
    NotAdmitted,
    Rejected,
    Unreachable,
    WaitTimeout,
)
from capacity_client.gate import AsyncGate, Gate, current_lease
from capacity_client.lease import Lease, Outcome

__all__ = [
    "Admission",
    "Answer",
    "ApiError",
    "AsyncClient",
    "AsyncGate",
    "Balance",
    "CapacityError",
    "Client",
    "ClientClosed",
    "Deferred",
    "Gate",
    "Grant",
    "Lease",
    "LeaseLost",
    "Limit",
    "NotAdmitted",
    "Outcome",
    "Rejected",
    "ResourceStatus",
    "Snapshot",
    "Unreachable",
    "WaitTimeout",
    "current_lease",
]
