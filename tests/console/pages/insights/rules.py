from apps.insights.rollups import keeper
from tests.console.rules import OWNERS, SEEN, VIEWERS, Rule
from tests.console.scene import admit, complete


def prepare(scene):
    for tenant in ("acme", "globex"):
        complete(admit(tenant, f"{tenant}-api", userId=f"{tenant}-user", executionId=f"{tenant}-run"))
    keeper.require_complete()


def rules(scene):
    return [
        Rule("overload", VIEWERS, query={"by": "tenant"}),
        Rule("usage", VIEWERS, query={"by": "user"}),
        Rule("usage", VIEWERS, query={"by": "execution"}),
        Rule("usage_export", VIEWERS),
        Rule("usage_charges", VIEWERS),
        Rule("usage_book", OWNERS),
        Rule("statement", SEEN, ["acme"]),
    ]
