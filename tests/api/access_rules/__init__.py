"""Who may call each route. A rule makes something of the tenant's to aim at, and names who succeeds.

Every module here has `RULES`, and is found by itself. A governance route's rule is under `Viewset.action`,
and takes the company and the kind that the path starts with, if any. A planner's route's is under its method
and path, and takes the company.
"""

import importlib
import pkgutil
from dataclasses import dataclass, field
from functools import cache

from apps.api.routing import path_of
from apps.configuration.kinds import KINDS
from tests.api.company import fresh

PEOPLE = ("planner", "teammate", "owner", "admin")
EVERYONE = "planner teammate owner admin"
READERS = "teammate owner admin"
OWNERS = "owner admin"
PLANNERS = "planner admin"
ADMIN = "admin"

_HANDED_OVER = {"tenantEditable": True}
TENANTS_OWN = {
    "resource": lambda c: c.private() | {"capacity": {"maxConcurrency": 1}},
    "pool": lambda c: _HANDED_OVER | {"resources": [c.own]},
    "capability": lambda c: _HANDED_OVER | {"resources": [{"resourceId": c.own}]},
    "quota": lambda c: (
        _HANDED_OVER | {"tenant": c.tenant, "resource": c.own, "limit": 10**6, "period": "DAY"}
    ),
    "budget": lambda c: _HANDED_OVER | {"tenant": c.tenant, "resource": c.own, "limit": "1000"},
}
"""The kinds of which a tenant can have its own. The rest are the platform's."""
HIDDEN = {"workclass": lambda c: {"rules": [{"tenant": "*", "workflow": "one that nothing names"}]}}
"""Of the platform's, those that no tenant sees."""


@dataclass
class Attempt:
    """`id` fills the path. Unless the object is `shared`, an outsider must get what an unknown id gives.

    `names` is an id of the tenant's that the body or the query holds, to which the same applies.
    """

    succeeds: str
    id: object = None
    body: object = None
    query: str = ""
    names: str | None = None
    shared: bool = False
    headers: dict = field(default_factory=dict)


@cache
def all_rules():
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    rules = {name: rule for module in modules for name, rule in module.RULES.items()}
    assert len(rules) == sum(len(module.RULES) for module in modules), "Two viewsets have one name."
    return rules


def name_of(route):
    is_planners = not hasattr(route, "action")
    return f"{route.method} {route.path.removeprefix('/api/v1')}" if is_planners else route.action


def rule_for(route):
    """A function of the company that gives an Attempt; None for a route that has no rule."""
    rule = all_rules().get(name_of(route))
    if rule is None or not hasattr(route, "action"):
        return rule
    kind = next((each for each in KINDS.values() if f"{path_of(each)}/" in f"{route.path}/"), None)
    return lambda company: rule(company, kind)


def new(c, kind):
    return {"id": fresh(kind.name)} | (TENANTS_OWN | HIDDEN).get(kind.name, lambda c: {})(c)


def made(c, kind):
    return c.admin.create(path_of(kind)[1:], **new(c, kind))


def editors(kind):
    return OWNERS if kind.name in TENANTS_OWN else ADMIN


def reading(c, kind, succeeds=READERS):
    if kind.name == "tenant":
        return Attempt(succeeds, c.tenant)
    if kind.name in HIDDEN:
        return Attempt(ADMIN, made(c, kind))
    return Attempt(succeeds, made(c, kind), shared=kind.name not in TENANTS_OWN)


def editing(c, kind, body=None, query=""):
    return Attempt(
        editors(kind), made(c, kind), body, query, shared=kind.name not in (*TENANTS_OWN, *HIDDEN, "tenant")
    )


def own_list(succeeds):
    """An outsider succeeds too, and must see nothing of the tenant's."""
    return lambda c, kind=None: Attempt(f"{succeeds} outsider")


def running(c):
    return c.planner.admit(made(c, KINDS["resource"]))["admissionId"]


def waiting(c):
    resource = made(c, KINDS["resource"])
    return [c.planner.admit(resource) for _ in range(2)][1]["admissionId"]
