from apps.admission import live, orders
from apps.configuration.kinds import KINDS
from apps.kernel.monitoring.controls import Order
from tests.console.rules import EDITED, SEEN, SHARED, SHARED_EDITED, VIEWERS, Rule
from tests.factories import PoolFactory, ResourceFactory

ORDERS = ("pause", "drain", "resume", "open_circuit", "close_circuit", "band")


def prepare(scene):
    """Each tenant has a paused agent and a pool, and a shared resource was paused for globex's sake."""
    admin = scene.world.admin
    ResourceFactory(by=admin, id="paused-api", type="API")
    live.govern(admin, lambda controls: controls.pause("paused-api", Order(reason="globex floods it")))
    for tenant in ("acme", "globex"):
        ResourceFactory(by=admin, id=f"{tenant}-spare", type="API", tenantScope="TENANT", tenant=tenant)
        PoolFactory(by=admin, id=f"{tenant}-pool", resources=["paused-api", f"{tenant}-spare"])
        orders.pause_caller(admin, tenant, f"{tenant}-bot", Order(reason=f"{tenant} loops"))


def grow(scene, name):
    orders.pause_caller(scene.world.owner, "acme", name, Order())
    live.govern(scene.world.owner, lambda controls: controls.drain(name, Order()))


def rules(scene):
    return [
        Rule("health", VIEWERS),
        Rule("dependencies", VIEWERS),
        Rule("dependencies", VIEWERS, query={"resource": "shared-api"}),
        Rule("object", SEEN, [KINDS["pool"], "acme-pool"]),
        Rule("object", SHARED, [KINDS["resource"], "paused-api"]),
        *(Rule(f"resource_{each}", EDITED, ["acme-api"]) for each in ORDERS),
        *(Rule(f"resource_{each}", SHARED_EDITED, ["shared-api"]) for each in ("pause", "close_circuit")),
        Rule("resource_leases", SHARED, ["shared-api"]),
        Rule("resource_end_leases", EDITED, ["acme-api", "acme"]),
        Rule("resource_end_leases", SHARED_EDITED, ["shared-api", "acme"]),
        Rule("admission_end_lease", EDITED, [scene.running.admission_id]),
        Rule("tenant_pause", EDITED, ["acme"]),
        Rule("tenant_resume", EDITED, ["acme"]),
    ]
