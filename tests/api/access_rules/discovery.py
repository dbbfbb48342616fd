from apps.configuration.kinds import KINDS
from tests.api.access_rules import OWNERS, Attempt, new

RULES = {
    "Discoveries.create": lambda c, _: Attempt(
        OWNERS, body={"resources": [new(c, KINDS["resource"])]}, names=c.tenant
    ),
}
