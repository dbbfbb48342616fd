from tests.api.access_rules import OWNERS, Attempt, own_list

RULES = {
    "list_keys": own_list(OWNERS),
    "create_key": lambda c, _: Attempt(OWNERS, body={"tenants": [c.tenant]}, names=c.tenant),
    "read_key": lambda c, _: Attempt(OWNERS, c.planner.key_id),
    "rotate_key": lambda c, _: Attempt(OWNERS, c.issue(c.tenant).key_id),
    "limit_key": lambda c, _: Attempt(OWNERS, c.issue(c.tenant).key_id, body={"callsPerSecond": 5}),
    "revoke_key": lambda c, _: Attempt(OWNERS, c.issue(c.tenant).key_id),
}
