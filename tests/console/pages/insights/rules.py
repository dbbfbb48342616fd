from apps.admission import live
from apps.configuration.kinds import KINDS
from apps.insights.rollups import keeper
from apps.insights.what_if import asking
from apps.kernel.model.bookings import Booking
from apps.kernel.model.requests import Caller
from tests.console.rules import MANAGED, OWNERS, SEEN, SHARED, VIEWERS, Rule
from tests.console.scene import admit, complete


def prepare(scene):
    for tenant, resource in (("acme", "acme-vault"), ("globex", "globex-api")):
        complete(admit(tenant, resource, userId=f"{tenant}-user", executionId=f"{tenant}-done"))
    bill = {"cost": "0.01", "currency": "USD", "reason": "Bill"}
    kinds = ("SPEND", "OPENING_BALANCE", "CREDIT")
    scene.bookings = [live.book(Caller("key:test"), "acme", Booking(kind=kind, **bill))[0] for kind in kinds]
    keeper.require_complete()
    owner = scene.world.owner
    scene.what_if = asking.ask(owner, asking.question(owner, None, None, 2))
    asking.run(scene.what_if.id)


def rules(scene):
    return [
        Rule("overload", VIEWERS, query={"by": "tenant"}),
        Rule("usage", VIEWERS, query={"by": "user"}),
        Rule("usage", VIEWERS, query={"by": "execution"}),
        Rule("usage_export", VIEWERS),
        Rule("usage_charges", VIEWERS),
        Rule("usage_book", OWNERS),
        *(Rule("admission", SEEN, [each.id]) for each in scene.bookings),
        Rule("usage", VIEWERS, query={"by": "day"}),
        Rule("statements", VIEWERS),
        Rule("statement", SEEN, ["acme"]),
        Rule("forecasts", VIEWERS),
        Rule("forecast", SEEN, [KINDS["resource"], "acme-api"]),
        Rule("forecast", SHARED, [KINDS["resource"], "shared-api"]),
        Rule("forecast", SEEN, [KINDS["quota"], "acme-imposed"]),
        Rule("what_ifs", VIEWERS),
        Rule("what_if_add", VIEWERS),
        Rule("what_if", MANAGED, [scene.what_if.id]),
    ]
