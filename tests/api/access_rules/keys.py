from tests.api.access_rules import OWNERS, Attempt, own_list

RULES = {
    "Keys.list": own_list(OWNERS),
    "Keys.create": lambda c, _: Attempt(OWNERS, body={"tenants": [c.tenant]}, names=c.tenant),
    "Keys.retrieve": lambda c, _: Attempt(OWNERS, c.planner.key_id),
    "Keys.rotate": lambda c, _: Attempt(OWNERS, c.issue(c.tenant).key_id),
    "Keys.limit": lambda c, _: Attempt(OWNERS, c.issue(c.tenant).key_id, body={"callsPerSecond": 5}),
    "Keys.revoke": lambda c, _: Attempt(OWNERS, c.issue(c.tenant).key_id),
}
