"""Whether an actor may take a step. No answer tells another tenant's object from an unknown one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import msgspec
from django.utils.translation import gettext as _

from apps.configuration import dependencies, references, rules, several, shapes
from apps.configuration.index import Index, Key
from apps.configuration.kinds import KINDS, Kind
from apps.configuration.models import RaiseRequest
from apps.configuration.steps import Edit, ObjectChange
from apps.kernel.model.problems import Problem, invalid, not_found
from apps.kernel.model.schema import Capability, Entity, Resource, WorkClass
from apps.kernel.model.selectors import Selectors
from apps.kernel.model.values import DEGREE
from apps.tenancy import access
from apps.tenancy.actor import ALL, Actor, Role
from apps.tenancy.governed import SERVING, Governed, State


def may_create(actor: Actor, kind: Kind, tenant: str | None = None) -> bool:
    """In that tenant ("" for a shared object), or with None, anywhere."""
    role = kind.model.edited_by
    if not kind.model.tenants_edit:
        return actor.holds(role)
    return actor.tenants(role) != frozenset() if tenant is None else actor.holds(role, tenant or ALL)


def states_seen(actor: Actor, keys: Iterable[Key], role: Role = "viewer") -> dict[Key, str]:
    """The state of each of these objects on which the actor holds the role."""
    ids = defaultdict(set)
    for kind, id_ in keys:
        ids[kind].add(id_)
    return {
        (kind, id_): state
        for kind in ids
        for id_, state in access.visible(
            actor, kind.model.objects.filter(id__in=ids[kind]), role
        ).values_list("id", "state")
    }


def editable_ids(actor: Actor, kind: Kind, ids: Iterable[str]) -> set[str]:
    return {id_ for _kind, id_ in states_seen(actor, ((kind, each) for each in ids), "owner")}


def check_existing(actor: Actor, edits: list[Edit], rows: dict[Key, Governed]) -> None:
    """Comes before any other answer, even "no difference", which would confirm a guess at a hidden field."""
    editable = states_seen(actor, rows, "owner")
    for edit in edits:
        if edit.key in editable:
            continue
        creates = edit.entity is not None and not edit.version
        if edit.key in rows and states_seen(actor, [edit.key]):
            raise _forbidden(edit.path, _("You may see %(id)s, but not change it.") % {"id": edit.id})
        if not creates:
            raise not_found(edit.kind.name, edit.id)
        if not may_create(actor, edit.kind):
            raise _forbidden(edit.path, _("You may not create this kind of object."))
        if edit.key in rows:
            raise taken(edit)


def as_authored(actor: Actor, edit: Edit, row: Governed | None) -> Edit:
    """What a tenant's owner makes is its tenant's to edit, and stays so until the platform says otherwise."""
    is_marked = getattr(edit.entity, "tenant_editable", True)
    if edit.entity is None or is_marked or actor.holds("owner") or (row and not row.is_tenant_editable):
        return edit
    return replace(edit, entity=msgspec.structs.replace(edit.entity, tenant_editable=True))


def taken(edit: Edit) -> Problem:
    return Problem(409, "ID_TAKEN", _("The id '%s' is taken.") % edit.id, shapes.joined(edit.path, "id"))


def check_new_references(actor: Actor, steps: list[ObjectChange]) -> None:
    """An object keeps what it already named, but names anew only what its author can see."""
    added = [(step, reference) for step in steps for reference in _added_references(step)]
    in_change = {step.key: step.after.state.value for step in steps}
    states = states_seen(actor, {each[:2] for _step, each in added} - in_change.keys()) | in_change
    problems = []
    for step, (kind, id_, field) in added:
        state = states.get((kind, id_), State.RETIRED)
        if state == State.RETIRED or (step.after.serves and state not in SERVING):
            problems.append(invalid(shapes.joined(step.path, field), rules.unknown(kind, id_)))
        elif state == State.DEPRECATED:
            detail = _("'%s' is deprecated: nothing new may use it.") % id_
            problems.append(invalid(shapes.joined(step.path, field), detail))
    several.raise_any(problems)


def check_placement(actor: Actor, step: ObjectChange, before: Index, after: Index) -> None:
    """A grant lets its holder edit an object, but not aim it at others or hand it over."""
    entity = step.after.entity
    _check_protection(actor, step)
    _check_upstream(actor, step)
    _check_trust(actor, step)
    if step.before and step.row:
        _check_dependencies_kept(actor, step, before, after)
        _check_price_kept(actor, step)
        if (step.row.tenant, placement(step.before.entity)) == (step.tenant, placement(entity)):
            return
        if not may_create(actor, step.kind, step.row.tenant if step.row.is_tenant_editable else ""):
            raise _forbidden(
                step.path, _("You may edit %s, but not its owner, tenant or selectors.") % step.id
            )
    if not may_create(actor, step.kind, step.tenant):
        raise _forbidden(
            step.path, _("%s would not be your tenant's alone, which needs a wider role.") % step.id
        )
    owner = getattr(entity, "owner", None)
    if owner and step.kind.model.owner_excludes_tenant and not _in_team(actor, owner):
        raise _forbidden(shapes.joined(step.path, "owner"), _("You are not in the team of '%s'.") % owner)


def _check_dependencies_kept(actor: Actor, step: ObjectChange, before: Index, after: Index) -> None:
    """Dropping a dependency, however far down, frees a resource from its limits: its editors decide that."""
    old, new = step.before and step.before.entity, step.after.entity
    if isinstance(old, Resource) and isinstance(new, Resource) and not actor.holds("owner"):
        was, stays = (
            {*resource.depends_on, *(each.id for each in dependencies.reached(objects, resource.depends_on))}
            for objects, resource in ((before, old), (after, new))
        )
        dropped = {(KINDS["resource"], id_) for id_ in was - stays}
        for _kind, id_ in dropped - states_seen(actor, dropped, "owner").keys():
            detail = _("Only someone who can edit '%s' may remove a dependency on it.") % id_
            raise _forbidden(shapes.joined(step.path, "dependsOn"), detail)


def _check_price_kept(actor: Actor, step: ObjectChange) -> None:
    """A tenant that could reprice a resource that a team runs for it would spend past any budget."""
    old, new = step.before and step.before.entity, step.after.entity
    if not (isinstance(old, Resource) and isinstance(new, Resource) and old.tenant and old.owner):
        return
    for field in ("cost", "owner"):
        if getattr(old, field) != getattr(new, field) and not _in_team(actor, old.owner):
            raise _forbidden(
                shapes.joined(step.path, field), _("You are not in the team of '%s'.") % old.owner
            )


def _check_protection(actor: Actor, step: ObjectChange) -> None:
    """Protected work is never shed, so it goes ahead of other tenants' on an overloaded resource."""
    old, new = step.before and step.before.entity, step.after.entity
    if isinstance(new, Capability) and new.protected and not actor.holds("owner"):
        was_so = (
            isinstance(old, Capability)
            and old.protected
            and old.resources == new.resources
            and set(old.approved_stand_ins) >= set(new.approved_stand_ins)
        )
        if not was_so:
            detail = _("Only a platform-wide owner decides which work is protected.")
            raise _forbidden(shapes.joined(step.path, "protected"), detail)


def _check_trust(actor: Actor, step: ObjectChange) -> None:
    """Nobody vouches for their own. A rating is of the resource as it was, with what stood behind it."""
    old, new = step.before and step.before.entity, step.after.entity
    if actor.holds("owner"):
        return
    if isinstance(new, WorkClass):
        raise _forbidden(step.path, _("Only a platform-wide owner decides the classes of work."))
    if not (isinstance(new, Resource) and new.trust):
        return
    if not isinstance(old, Resource) or DEGREE[new.trust] > DEGREE[old.trust]:
        raise _forbidden(
            shapes.joined(step.path, "trust"), _("Only a platform-wide owner raises a resource's trust.")
        )
    if (old.type, old.depends_on, old.credential_ref) != (new.type, new.depends_on, new.credential_ref):
        detail = _(
            "Its trust was given for its type, dependencies and credential. To change those, clear it."
        )
        raise _forbidden(shapes.joined(step.path, "trust"), detail)


def _check_upstream(actor: Actor, step: ObjectChange) -> None:
    """An upstream spends the operator's secret, and only its resource's price and limits bound that."""
    old, new = step.before and step.before.entity, step.after.entity
    if not isinstance(new, Resource) or actor.holds("owner"):
        return
    if new.upstream != getattr(old, "upstream", None):
        detail = _("Only a platform-wide owner decides which upstream a resource has.")
        raise _forbidden(shapes.joined(step.path, "upstream"), detail)
    if isinstance(old, Resource) and old.upstream and old.tenant and not _in_team(actor, old.owner or ""):
        detail = _("%s has an upstream, so only the team that owns it may change it.")
        raise _forbidden(step.path, detail % step.id)


def _in_team(actor: Actor, owner: str) -> bool:
    return actor.holds("owner") or owner in actor.granted("owner", "owner")


def _added_references(step: ObjectChange) -> list[references.Reference]:
    if step.after.state == State.RETIRED:
        return []
    held = step.before and step.before.state != State.RETIRED and references.references(step.before.entity)
    known = {each[:2] for each in held or ()}
    if step.row and {each[:2] for each in references.in_overrides(step.after.entity)} - known:
        # A team may govern a budget without seeing its tenants: it knows those that have asked for more.
        asked = RaiseRequest.objects.filter(kind=step.kind.name, object_id=step.id)
        known |= {(KINDS["tenant"], tenant) for tenant in asked.values_list("tenant", flat=True)}
    return [each for each in references.references(step.after.entity) if each[:2] not in known]


def placement(entity: Entity) -> list[object]:
    return [getattr(entity, field, None) for field in ("owner", "tenant_editable", *Selectors._fields)]


def _forbidden(field: str, detail: str) -> Problem:
    return Problem(403, "FORBIDDEN", detail, field or None)
