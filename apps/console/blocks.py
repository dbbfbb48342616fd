"""What pages are built from. Every text in a block is escaped by its template."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, ClassVar, Literal, Protocol
from urllib.parse import urlencode

from django.forms import BaseForm
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

Tone = Literal["good", "busy", "bad", "plain"]
Style = Literal["", "primary", "danger", "small"]


def url(route: str, /, *args: object, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return reverse(f"admin:{route}", args=args) + (f"?{given}" if given else "")


def link(text: object, href: str) -> SafeString:
    return format_html('<a href="{}">{}</a>', href, text)


def badge(text: object, tone: Tone = "plain") -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def code(text: object) -> SafeString:
    return format_html("<code>{}</code>", text)


def figure(text: str, value: object, exact: str = "") -> SafeString:
    """A column that has one is aligned to the right."""
    title = format_html(' title="{}"', exact) if exact else ""
    return format_html('<data class="figure" value="{}"{}><span>{}</span></data>', str(value), title, text)


def with_note(text: object, note: object) -> SafeString:
    return format_html("{}<small>{}</small>", text, note or "")


def together(*items: object) -> SafeString:
    return format_html_join(" ", "{}", ((item,) for item in items if item))


def meter(used: int, limit: int, tone: Tone = "plain") -> SafeString:
    """Drawn beside the figures, never instead of them."""
    percent = min(100, 100 * used // limit) if limit else 100
    return format_html('<span class="meter {}"><span style="width: {}%"></span></span>', tone, percent)


@dataclass(frozen=True)
class Action:
    label: str
    href: str
    style: Style = ""

    def __html__(self) -> SafeString:
        return format_html('<a class="button {}" href="{}">{}</a>', self.style, self.href, self.label)

    __str__ = __html__


@dataclass(frozen=True)
class Notice:
    template: ClassVar = "console/blocks/notice.html"
    text: str
    tone: Tone = "plain"
    actions: Sequence[Action] = ()


@dataclass(frozen=True)
class Facts:
    template: ClassVar = "console/blocks/facts.html"
    title: str
    facts: Sequence[tuple[str, object]]
    actions: Sequence[Action] = ()


@dataclass(frozen=True)
class Figures:
    """Headline figures: a label, the figure, and a note under it."""

    template: ClassVar = "console/blocks/figures.html"
    figures: Sequence[tuple[str, object, object]]
    alarming: Sequence[str] = ()
    """The labels of those that must stand out."""


@dataclass(frozen=True)
class Table:
    template: ClassVar = "console/blocks/table.html"
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    empty: str = ""
    actions: Sequence[Action] = ()
    paging: Sequence[Action] = ()
    note: str = ""
    totals: Sequence[Sequence[object]] = ()

    @property
    def headings(self) -> list[tuple[str, bool]]:
        """Each with whether it stands over figures."""
        figures = {
            index
            for row in self.rows
            for index, cell in enumerate(row)
            if isinstance(cell, SafeString) and cell.startswith("<data ")
        }
        return [(column, index in figures) for index, column in enumerate(self.columns)]

    def labelled_rows(self) -> list[list[tuple[object, str]]]:
        """Each cell with its heading, which a phone shows beside it."""
        return [self._labelled(row) for row in self.rows]

    def labelled_totals(self) -> list[list[tuple[object, str]]]:
        return [self._labelled(row) for row in self.totals]

    def _labelled(self, row: Sequence[object]) -> list[tuple[object, str]]:
        return list(zip(row, chain(self.columns, repeat("")), strict=False))


@dataclass(frozen=True)
class Filters:
    template: ClassVar = "console/blocks/filters.html"
    form: BaseForm


@dataclass(frozen=True)
class Snippet:
    template: ClassVar = "console/blocks/snippet.html"
    title: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Submit:
    label: str
    value: str = ""
    style: Style = "primary"


@dataclass(frozen=True)
class Form:
    """The pressed button's value is posted as `step`."""

    template: ClassVar = "console/blocks/form.html"
    forms: Sequence[BaseForm]
    submits: Sequence[Submit]
    cancel: str = ""
    hidden: Sequence[tuple[str, Any]] = ()
    method: Literal["get", "post"] = "post"

    @property
    def is_a_choice(self) -> bool:
        """Between yes and no, where pressing Enter after typing a reason must not mean yes."""
        return {"primary", "danger"} <= {submit.style for submit in self.submits}


@dataclass(frozen=True)
class Live:
    """Blocks that the browser refreshes every few seconds."""

    template: ClassVar = "console/blocks/live.html"
    blocks: Sequence["Block | None"]
    every_ms: int = 5000


class Block(Protocol):
    """Its template is given it as `each`."""

    template: ClassVar[str]
