from tests.api.access_rules import OWNERS, Attempt, editing, reading, running

RULES = {
    "ResourceLeases.leases": reading,
    "ResourceLeases.end_leases": lambda c, kind: editing(c, kind, {"tenantId": c.tenant, "reason": "Stuck"}),
    "AdmissionLease.end_lease": lambda c, _: Attempt(OWNERS, running(c), {"reason": "Stuck"}),
}
