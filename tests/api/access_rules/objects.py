from tests.api.access_rules import READERS, TENANTS_OWN, Attempt, editing, editors, new, own_list, reading
from tests.api.company import fresh


def editing_many(c, kind):
    one = editing(c, kind)
    body = {"ids": [one.id], "set": {"name": fresh("name")}}
    return Attempt(one.succeeds, body=body, names=one.id, shared=one.shared)


def creating(c, kind):
    body = new(c, kind)
    own = kind.name in TENANTS_OWN
    return Attempt(editors(kind), body=body, names=body.get("tenant", c.own) if own else None, shared=not own)


RULES = {
    "Objects.list": own_list(READERS),
    "Objects.create": creating,
    "Objects.update_list": editing_many,
    "Objects.retrieve": reading,
    "Objects.partial_update": lambda c, kind: editing(c, kind, {"name": fresh("name")}),
    "Objects.destroy": editing,
}
