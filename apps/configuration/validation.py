"""Checks the whole configuration as it would be, looking only at what the steps can have broken."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.configuration import currencies, dependencies, permissions, rules, several, shapes
from apps.configuration.index import Index, Key
from apps.configuration.kinds import Kind
from apps.configuration.rules import Fault
from apps.configuration.steps import ObjectChange, Snapshot
from apps.kernel.model.problems import Problem, invalid
from apps.kernel.model.schema import Entity, Pool
from apps.tenancy.actor import Actor

Affected = dict[Key, Entity]

_OWN_CONCERN = {"name", "capacity", "queue", "weight", "limit", "overrides", "raises"}
"""Fields that no rule about another object reads."""


def affected_by(steps: list[ObjectChange], before: Index, after: Index) -> Affected:
    """The objects outside the steps that name one in them, or its pool, or one whose tenant they move."""
    in_steps = {step.key for step in steps}
    targets = {step.key for step in steps if _concerns_others(step)}
    affected: Affected = {}
    while targets:
        found = {(kind, each.id): each for kind, each in after.referrers(targets)}
        found = {key: each for key, each in found.items() if key not in affected and key not in in_steps}
        affected |= found
        targets = {
            key
            for key, each in found.items()
            if isinstance(each, Pool) or before.tenant_of(each) != after.tenant_of(each)
        }
    return affected


def check(
    actor: Actor, steps: list[ObjectChange], affected: Affected, after: Index, paths: dict[Key, str]
) -> None:
    """`after` holds the validated drafts too. `paths` say where the author wrote each object."""
    checked = {step.key: step.after.entity for step in steps if after.get(*step.key)}
    several.raise_any(
        _problem(actor, key, fault, paths)
        for key, entity in (checked | affected).items()
        for fault in rules.faults_among(entity, after)
    )
    for key, fault in _faults_of_the_whole(steps, after):
        raise _problem(actor, key, fault, paths)


def _concerns_others(step: ObjectChange) -> bool:
    if not (step.before and step.before.serves):
        return False
    return any(each.field.partition(".")[0] not in _OWN_CONCERN for each in step.differences)


def _faults_of_the_whole(steps: list[ObjectChange], after: Index) -> Iterator[tuple[Key, Fault]]:
    """These take it that every reference is sound."""
    if any(_dependencies(step.after) - _dependencies(step.before, serving=True) for step in steps):
        yield from dependencies.faults(after)
    yield from currencies.faults(after)


def _dependencies(snapshot: Snapshot | None, *, serving: bool = False) -> set[str]:
    if snapshot is None or (serving and not snapshot.serves):
        return set()
    return set(getattr(snapshot.entity, "depends_on", ()))


def _problem(actor: Actor, key: Key, fault: Fault, paths: dict[Key, str]) -> Problem:
    named = {key, *fault.others}
    written = next((paths[each] for each in (key, *fault.others) if each in paths), "")
    outside = named - paths.keys()
    if not actor.holds("viewer") and outside - permissions.states_seen(actor, outside).keys():
        return invalid(written or None, _("This conflicts with an object that you cannot see. Ask an admin."))
    if key in paths:
        return invalid(shapes.joined(written, fault.field) or None, fault.detail)
    kind: Kind = key[0]
    names = {"kind": kind.label, "id": key[1], "field": fault.field, "detail": fault.detail}
    return invalid(written or None, _("This would break %(kind)s '%(id)s', at %(field)s: %(detail)s") % names)
