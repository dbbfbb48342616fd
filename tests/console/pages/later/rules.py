from datetime import UTC, datetime, timedelta

from apps.admission import reservations
from apps.configuration.kinds import KINDS
from apps.kernel.model.capacity_reservations import ReservationRequest
from apps.kernel.model.schema import Capacity
from tests.console.rules import EDITED, SHARED, VIEWERS, Rule
from tests.factories import ResourceFactory


def reserve(actor, tenant, reason):
    soon = datetime.now(UTC) + timedelta(hours=1)
    request = ReservationRequest(
        resource_id="booked-api",
        starts_at=soon,
        ends_at=soon + timedelta(hours=2),
        capacity=Capacity(max_concurrency=1),
        reason=reason,
    )
    return reservations.make(actor, tenant, request).capacity_reservation_id


def prepare(scene):
    """Each tenant has reserved a part of a shared resource."""
    admin = scene.world.admin
    ResourceFactory(by=admin, id="booked-api", type="API", capacity={"maxConcurrency": 100})
    scene.reservations = {
        each: reserve(admin, each, f"{each} closes its books") for each in ("acme", "globex")
    }


def grow(scene, name):
    reserve(scene.world.admin, "acme", name)


def rules(scene):
    return [
        Rule("later", VIEWERS),
        Rule("object", SHARED, [KINDS["resource"], "booked-api"]),
        Rule("reserve", EDITED, ["acme-api"]),
        Rule("reservation_cancel", EDITED, ["booked-api", scene.reservations["acme"]]),
    ]
