"""Every kind of configuration, in the file's shape: list, create, read, edit and retire."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import object_shapes
from apps.api.object_shapes import BulkEdit, Creation, Patch, shown
from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.proposing import EditOfOne, Outcome, Proposed, dry_run, outcome_of, propose
from apps.api.routing import PREFIX, path_of
from apps.api.viewsets import KindViewSet
from apps.configuration import changes, edits
from apps.configuration.kinds import LISTED, Kind
from apps.configuration.models import Change
from apps.configuration.steps import Edit
from apps.kernel.model.problems import invalid
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed, State

Edited = Annotated[Response, lambda view: {200: view.stored | Outcome, 202: Outcome}]


class Objects(KindViewSet):
    @property
    def stored(self) -> Any:
        return object_shapes.stored(self.kind)

    def get_permissions(self) -> Sequence[Any]:
        return [each() for each in needs(write=self.kind.model.edited_by)]

    def list(self, request: Request, query: Paging) -> Annotated[object, lambda view: Page[view.stored]]:
        """List {self.plural}; retired ones only if `state` asks."""
        return self.page(partial(shown, self.actor), self.get_queryset().defer("applied"))

    def create(
        self, request: Request, body: Annotated[Creation, lambda view: object_shapes.creation(view.kind)]
    ) -> Annotated[Response, lambda view: {200: Outcome, 201: view.stored, 202: Outcome}]:
        """Create one."""
        fields = object_shapes.own_fields(self.kind, self.written)
        return _saved(self.actor, edits.create(self.kind, fields, state=State(body.state)), body)

    def update_list(
        self, request: Request, body: Annotated[BulkEdit, lambda view: object_shapes.bulk_edit(view.kind)]
    ) -> Proposed:
        """Edit many, all or nothing."""
        actor, fields = self.actor, self.written.get("set")
        if bool(fields) == bool(body.state):
            raise invalid("set", "Give either `set` or `state`.")
        if body.state:
            return propose(actor, edits.move_many(actor, self.kind, body.ids, State(body.state)), body)
        return propose(actor, edits.patch_many(actor, self.kind, body.ids, fields), body)

    def retrieve(self, request: Request, id: str) -> Annotated[Response, lambda view: view.stored]:
        """Read one."""
        return _reply(self.actor, self.get_object())

    def partial_update(
        self, request: Request, id: str, body: Annotated[Patch, lambda view: object_shapes.patch(view.kind)]
    ) -> Edited:
        """Edit some fields, or move it to another state."""
        return _saved(self.actor, _patching(self.actor, self.kind, id, self.written, body), body)

    def destroy(self, request: Request, id: str, body: EditOfOne) -> Edited:
        """Retire one; it stays readable."""
        edit = edits.move(self.actor, self.kind, id, State.RETIRED, version=body.version)
        return _saved(self.actor, edit, body)


Objects.route(LISTED, filtered=True)


def _patching(actor: Actor, kind: Kind, id_: str, written: dict[str, Any], body: Patch) -> Edit:
    row = access.get(actor, kind.model, id_, "owner")
    move = edits.move(actor, kind, id_, State(body.state or row.state), version=body.version)
    if any(each not in row.raises for each in written.get("raises") or ()):
        raise invalid("raises", f"A temporary raise is given at {PREFIX}{path_of(kind)}/{row.id}/raises.")
    if not (fields := object_shapes.own_fields(kind, written)):
        return move
    return replace(edits.patch(actor, kind, id_, fields, version=row.version), state=move.state)


def _saved(actor: Actor, edit: Edit, how: Creation | EditOfOne) -> Response:
    """The object as it now is, unless the edit has not taken effect."""
    if how.dry_run:
        return dry_run(actor, [edit])
    change = changes.submit(actor, [edit], reason=how.reason)
    if change and change.status == Change.Status.PENDING:
        return outcome_of(change)
    reply = _reply(actor, edit.kind.model.objects.get(id=edit.id), change.pk if change else None)
    if isinstance(how, Creation):
        reply.status_code, reply["Location"] = 201, f"{PREFIX}{path_of(edit.kind)}/{edit.id}"
    return reply


def _reply(actor: Actor, row: Governed, change_id: int | None = None) -> Response:
    return Response(shown(actor, row, change_id), headers={"ETag": f'"{row.version}"'})
