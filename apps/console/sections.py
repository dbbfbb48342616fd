"""How a subpackage of `pages` joins the admin: its `section.py` defines `SECTION`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal, TypeAlias

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.functional import Promise

from apps.admission.models import Admission
from apps.configuration.previews import Preview
from apps.console.blocks import Action, Block
from apps.tenancy.actor import Actor, Role
from apps.tenancy.governed import Governed

View: TypeAlias = Callable[..., HttpResponseBase]
Blocks: TypeAlias = Sequence[Block | None]
Group: TypeAlias = Literal["now", "operations", "capacity", "insights", "governance", "organisation"]


@dataclass(frozen=True)
class Entry:
    """A line of the sidebar, for whoever holds `role` somewhere. `icon` is a Material Symbol's name."""

    group: Group
    title: str | Promise
    icon: str
    route: str
    role: Role = "viewer"
    badge: Callable[[Actor], str] = lambda actor: ""


def _nothing(*_arguments: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Section:
    """A hook is called for every kind of object, with one that the actor may see. It scopes what it adds."""

    pages: Mapping[str, tuple[str, View]] = field(default_factory=dict)
    """By route name: the path under /admin/, and a view of `(request, actor, **arguments)`."""
    entries: Sequence[Entry] = ()
    object_actions: Callable[[Actor, Governed], Sequence[Action]] = _nothing
    object_figures: Callable[[HttpRequest, Actor, Governed], Blocks] = _nothing
    """Among the live figures of an object that serves, which refresh every few seconds."""
    change_blocks: Callable[[Actor, Preview], Blocks] = _nothing
    """Below a change's effect, both in its author's preview and on its approver's page."""
    admission_blocks: Callable[[Actor, Admission], Blocks] = _nothing


@cache
def sections() -> list[Section]:
    found = sorted(Path(__file__).parent.glob("pages/*/section.py"))
    return [import_module(f"apps.console.pages.{each.parent.name}.section").SECTION for each in found]
