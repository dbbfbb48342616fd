"""For every route of the admin: an address about acme, and what each person gets there."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from django.contrib.auth.models import User

from apps.configuration.kinds import KINDS, LISTED
from apps.console.blocks import url

PEOPLE = ("newcomer", "outsider", "teammate", "owner", "admin")
"""No role; an owner of globex; a viewer of acme; an owner of acme; an admin of the platform."""

ANYONE = (200, 200, 200, 200, 200)
VIEWERS = (403, 200, 200, 200, 200)
OWNERS = (403, 200, 403, 200, 200)
ADMINS = (403, 403, 403, 403, 200)
SHARED = (404, 200, 200, 200, 200)
SHARED_EDITED = (404, 403, 403, 403, 200)
SEEN = (404, 404, 200, 200, 200)
EDITED = (404, 404, 403, 200, 200)
MANAGED = (404, 404, 404, 200, 200)
ACCOUNTS = (404, 404, 404, 403, 200)

PUBLIC = {"root", "nothing", "login", "logout", "openid_connect_login", "openid_connect_callback"}
"""These show nothing of anyone's, and have tests of their own."""


class Rule(NamedTuple):
    route: str
    statuses: tuple
    arguments: tuple = ()
    query: dict = {}

    @property
    def address(self):
        return url(self.route, *self.arguments, **self.query)


def rules(scene):
    return [*_own_rules(scene), *(rule for section in of_sections("rules") for rule in section(scene))]


def of_sections(name):
    """That function of each `pages/SECTION/rules.py` that has it."""
    found = sorted(Path(__file__).parent.glob("pages/*/rules.py"))
    modules = [import_module(f"tests.console.pages.{each.parent.name}.rules") for each in found]
    return [getattr(module, name) for module in modules if hasattr(module, name)]


def _own_rules(scene):
    resource, quota, budget = KINDS["resource"], KINDS["quota"], KINDS["budget"]
    own, shared = (resource, "acme-api"), (resource, "shared-api")
    teammate, waiter = User.objects.get(username="teammate").pk, scene.waiter.admission_id
    return [
        Rule("index", ANYONE),
        Rule("preferences", ANYONE),
        Rule("password_change", ANYONE),
        *(
            Rule("suggest", ANYONE, [source])
            for source in ("people", "zones", *(kind.key for kind in LISTED))
        ),
        Rule("settings", ADMINS),
        *(Rule("objects", VIEWERS, [kind]) for kind in LISTED),
        *(Rule("object_add", OWNERS if kind.model.tenants_edit else ADMINS, [kind]) for kind in LISTED),
        Rule("objects_edit", OWNERS, [resource], {"all": 1, "setting": "name"}),
        Rule("objects_import", OWNERS, [resource]),
        *(Rule("objects_export", VIEWERS, [kind, "csv"]) for kind in (resource, quota, budget)),
        Rule("object", SEEN, own),
        Rule("object", SEEN, [KINDS["tenant"], "acme"]),
        Rule("object", SEEN, [quota, "acme-users"]),
        Rule("object", SHARED, shared),
        Rule("object", SHARED, [budget, "cap"]),
        Rule("object", SHARED, [KINDS["capability"], "check"]),
        Rule("object_edit", EDITED, own),
        Rule("object_edit", SHARED_EDITED, shared),
        Rule("object_edit", SHARED_EDITED, [budget, "cap"]),
        Rule("object_edit", (404, 404, 403, 403, 200), [quota, "acme-imposed"]),
        Rule("object_move", EDITED, [*own, "deprecated"]),
        Rule("grants", EDITED, own),
        Rule("grants", SHARED_EDITED, [KINDS["owner"], "finance"]),
        Rule("raise", EDITED, own),
        Rule("raise", SHARED_EDITED, shared),
        Rule("raise_end", SHARED_EDITED, [budget, "cap"], {"value": "acme"}),
        Rule("top_ups", SHARED, ["wallet"]),
        Rule("top_up", SHARED_EDITED, ["wallet"]),
        Rule("object", SHARED, [budget, "wallet"]),
        Rule("request_add", SEEN, own),
        Rule("request_add", SHARED, [budget, "cap"]),
        Rule("requests", VIEWERS),
        Rule("request", SEEN, [scene.request.pk]),
        Rule("changes", VIEWERS),
        Rule("change", SEEN, [scene.change.pk]),
        Rule("change", SEEN, [scene.pending.pk]),
        Rule("change_roll_back", EDITED, [scene.change.pk]),
        Rule("audit", VIEWERS),
        Rule("audit_export", VIEWERS),
        Rule("audit_record", SEEN, [scene.record.pk]),
        Rule("people", OWNERS),
        Rule("role", OWNERS),
        Rule("person_add", ADMINS),
        Rule("user_erase", ADMINS),
        Rule("person", MANAGED, [teammate]),
        Rule("person_password", ACCOUNTS, [teammate]),
        Rule("person_active", ACCOUNTS, [teammate]),
        Rule("keys", OWNERS),
        Rule("key_add", OWNERS),
        Rule("key", MANAGED, [scene.key.id]),
        Rule("key_limit", MANAGED, [scene.key.id]),
        Rule("key_rotate", MANAGED, [scene.key.id]),
        Rule("key_revoke", MANAGED, [scene.key.id]),
        Rule("admissions", VIEWERS),
        Rule("admission", SEEN, [waiter]),
        Rule("admission", SEEN, [scene.running.admission_id]),
        Rule("admission_cancel", EDITED, [waiter]),
        Rule("admission_correct", EDITED, [waiter]),
        Rule("admission_priority", EDITED, [waiter]),
        Rule("queue", VIEWERS),
        Rule("queue", VIEWERS, query={"resource": "shared-api"}),
        Rule("try", VIEWERS),
    ]
