"""Builds the edits behind each verb. Hand them to `previews.preview` or `changes.submit`."""

from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext as _

from apps.configuration import previews, shapes
from apps.configuration.kinds import SETTINGS, Kind
from apps.configuration.models import SETTINGS_ID, Settings
from apps.configuration.steps import Edit
from apps.kernel.model.problems import conflict, invalid
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed, State

NEXT_STATES: dict[str, tuple[State, ...]] = {
    State.DRAFT: (State.VALIDATED, State.ACTIVE, State.RETIRED),
    State.VALIDATED: (State.ACTIVE, State.DRAFT, State.RETIRED),
    State.ACTIVE: (State.DEPRECATED, State.RETIRED),
    State.DEPRECATED: (State.ACTIVE, State.RETIRED),
    State.RETIRED: (State.ACTIVE, State.DRAFT),
}
FIRST_STATES = (State.ACTIVE, State.DRAFT, State.VALIDATED)
MAX_BULK = 5000


def create(kind: Kind, data: Any, *, state: State = State.ACTIVE) -> Edit:
    if state not in FIRST_STATES:
        raise invalid("state", _("Expected one of %s.") % ", ".join(FIRST_STATES))
    entity = shapes.read(data, kind.shape)
    return Edit(kind, entity.id, entity, State(state), version=0)


def replace(actor: Actor, kind: Kind, id_: str, data: Any, *, version: int | None = None) -> Edit:
    """The whole object anew, as a form gives it."""
    return _rewritten(kind, _editable(actor, kind, id_), data, version)


def patch(actor: Actor, kind: Kind, id_: str, fields: Any, *, version: int | None = None) -> Edit:
    """Only these fields: objects merge, lists are replaced, and null restores the default."""
    row = _editable(actor, kind, id_)
    return _rewritten(kind, row, shapes.merged(row.data, fields), version)


def patch_many(actor: Actor, kind: Kind, ids: Iterable[str], fields: Any) -> list[Edit]:
    """The same fields on each object. A problem's field starts with the object's id."""
    rows = _all_editable(actor, kind, ids)
    return [_rewritten(kind, row, shapes.merged(row.data, fields), None, row.id) for row in rows]


def patch_settings(fields: Any) -> Edit:
    """The keys at the top of the file, such as `timeZone`."""
    row = Settings.objects.first()
    entity = shapes.read(
        shapes.merged(row.data if row and row.serves else {"id": SETTINGS_ID}, fields), SETTINGS.shape
    )
    return Edit(SETTINGS, SETTINGS_ID, entity, version=row.version if row else 0)


def move(actor: Actor, kind: Kind, id_: str, state: State, *, version: int | None = None) -> Edit:
    """To another state of the lifecycle."""
    return _moved(kind, _editable(actor, kind, id_), state, version)


def move_many(actor: Actor, kind: Kind, ids: Iterable[str], state: State) -> list[Edit]:
    return [_moved(kind, row, state, None, row.id) for row in _all_editable(actor, kind, ids)]


def _editable(actor: Actor, kind: Kind, id_: str) -> Governed:
    return access.get(actor, kind.model, id_, "owner")


def _all_editable(actor: Actor, kind: Kind, ids: Iterable[str]) -> list[Governed]:
    ids = list(dict.fromkeys(ids))
    _check_count(len(ids))
    rows = access.visible(actor, kind.model, "owner").in_bulk([id_ for id_ in ids if id_.isprintable()])
    return [rows.get(id_) or _editable(actor, kind, id_) for id_ in ids]


def _check_count(objects: int) -> None:
    if objects > MAX_BULK:
        raise invalid(None, _("Edit at most %d objects at a time.") % MAX_BULK)


def _moved(kind: Kind, row: Governed, state: State, version: int | None, path: str = "") -> Edit:
    if state != row.state and state not in NEXT_STATES[row.state]:
        names = {"id": row.id, "state": row.state, "next": ", ".join(NEXT_STATES[row.state])}
        raise conflict("WRONG_STATE", _("%(id)s is %(state)s, and can only become %(next)s.") % names)
    return Edit(kind, row.id, state=State(state), version=_seen(row, version), path=path)


def _seen(row: Governed, version: int | None) -> int:
    """Even an author who names no version must not overwrite an edit made after this read."""
    if version not in (None, row.version):
        raise previews.stale(row.id)
    return row.version


def _rewritten(kind: Kind, row: Governed, data: Any, version: int | None, path: str = "") -> Edit:
    if row.state == State.RETIRED:
        raise conflict("WRONG_STATE", _("%s is retired. Restore it before you edit it.") % row.id)
    return Edit(kind, row.id, shapes.read(data, kind.shape, path), version=_seen(row, version), path=path)
