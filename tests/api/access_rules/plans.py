from tests.api.access_rules import EVERYONE, Attempt
from tests.api.access_rules.planner import planned


def listing(c, _kind):
    planned(c)
    return Attempt(f"{EVERYONE} outsider")


RULES = {"Plans.list": listing}
