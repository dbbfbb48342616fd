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
    UnmappedModel,
    Unmetered,
    Unreachable,
    WaitTimeout,
)
from capacity_client.gate import AsyncGate, Gate, current_lease
from capacity_client.lease import Lease, Outcome
from capacity_client.llm.governor import call_fields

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
    "UnmappedModel",
    "Unmetered",
    "Unreachable",
    "WaitTimeout",
    "call_fields",
    "current_lease",
]
