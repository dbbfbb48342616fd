"""What every edit of the configuration goes through: a dry run, or the one write path."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta
from rest_framework.response import Response

from apps.admission import live
from apps.api.structs import Reasoned, View
from apps.configuration import changes, consequences, previews
from apps.configuration.models import Change
from apps.configuration.steps import Edit, ObjectChange, step_of
from apps.kernel.model.figures import Figures
from apps.kernel.model.periods import to_datetime
from apps.tenancy.actor import Actor

MOST_LIMITS_SHOWN = 100

Version = Annotated[int, Meta(ge=0, le=10**15)]


class Proposal(Reasoned, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Show the difference and its effect, and store nothing")] = (
        False
    )


class EditOfOne(Proposal, frozen=True, kw_only=True):
    version: Annotated[Version | None, Meta(description="Refuse unless the object is at this version")] = None


class EditOfMany(Proposal, frozen=True, kw_only=True):
    revision: Annotated[
        Version | None, Meta(description="A dry run's. Refuse if one of the objects has changed since")
    ] = None


class Difference(View):
    field: str
    before: Any
    after: Any


class ChangedObject(View):
    kind: str
    id: str
    action: str
    differences: list[Difference]

    @classmethod
    def of(cls, step: ObjectChange) -> "ChangedObject":
        differences = [Difference(**each._asdict()) for each in step.differences]
        return cls(kind=step.kind.name, id=step.id, action=step.action, differences=differences)


class LimitUse(View):
    """Counts are numbers and money is a decimal string. `whose` names the counter of a "*" selector."""

    kind: str
    id: str
    field: str | None
    whose: dict[str, str]
    limit: int | str
    consumed: int | str | None
    reserved: int | str | None
    available: int | str | None
    has_room: bool
    currency: str | None
    resets_at: datetime | None

    @classmethod
    def of(cls, figures: Figures) -> "LimitUse":
        return cls(
            kind=figures.kind,
            id=figures.id,
            field=figures.field or None,
            whose={name: value for name, value in figures.whose.named().items() if value},
            limit=figures.shown(figures.limit),
            consumed=figures.shown(figures.consumed),
            reserved=figures.shown(figures.reserved),
            available=figures.shown(figures.available),
            has_room=figures.fits,
            currency=figures.currency or None,
            resets_at=to_datetime(figures.resets_at) if figures.resets_at else None,
        )


class Effect(View):
    """On the work that is open now. `over` has the first 100 limits that use would be above."""

    over: list[LimitUse]
    rejected_waiters: int


class Outcome(View):
    """What an edit did, or in a dry run would do. A dry run's `warnings` say what it would end besides."""

    status: Literal["APPLIED", "PENDING", "UNCHANGED", "DRY_RUN"]
    objects: list[ChangedObject]
    change_id: int | None = None
    revision: int | None = None
    needs_approval: bool = False
    effect: Effect | None = None
    warnings: list[str] = []


Proposed = Annotated[Response, {200: Outcome, 202: Outcome}]


def propose(actor: Actor, edits: Iterable[Edit], how: Proposal) -> Response:
    revision = how.revision if isinstance(how, EditOfMany) else None
    if how.dry_run:
        return dry_run(actor, edits, revision)
    return outcome_of(changes.submit(actor, edits, reason=how.reason, revision=revision))


def dry_run(actor: Actor, edits: Iterable[Edit], revision: int | None = None) -> Response:
    checked = previews.preview(actor, edits, revision=revision)
    outcome = Outcome(
        status="DRY_RUN",
        objects=[ChangedObject.of(step) for step in checked.steps],
        revision=checked.revision,
        needs_approval=checked.needs_approval,
        effect=_effect(actor, checked),
        warnings=consequences.of(checked.steps),
    )
    return Response(outcome)


def outcome_of(change: Change | None) -> Response:
    if change is None:
        return Response(Outcome(status="UNCHANGED", objects=[]))
    is_pending = change.status == Change.Status.PENDING
    outcome = Outcome(
        status="PENDING" if is_pending else "APPLIED",
        objects=[ChangedObject.of(step_of(item)) for item in change.items.all()],
        change_id=change.pk,
        revision=change.revision,
        needs_approval=is_pending,
    )
    return (
        Response(outcome, 202, headers={"Location": f"/api/v1/changes/{change.pk}"})
        if is_pending
        else Response(outcome)
    )


def _effect(actor: Actor, checked: previews.Preview) -> Effect:
    effect = live.effect(checked.configuration, checked.raises)
    edited = {(step.kind.name.upper(), step.id) for step in checked.steps}
    over = [each for each in effect.over if actor.holds("viewer") or (each.kind, each.id) in edited]
    rejected = sum(count for (tenant, _), count in effect.rejected.items() if actor.holds("viewer", tenant))
    return Effect(over=[LimitUse.of(each) for each in over[:MOST_LIMITS_SHOWN]], rejected_waiters=rejected)
