"""A graph of boxes and arrows, as a block of a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from apps.console.blocks import Tone
from apps.console.pages.ops.layout import BOX_HEIGHT, BOX_WIDTH, lay_out

_LABEL_CHARACTERS = 24


class Box(NamedTuple):
    """Three lines of text, and a bar along its foot if `done` gives a share from 0 to 1."""

    id: str
    href: str
    detail: str
    status: str
    tone: Tone
    is_bottleneck: bool
    done: float | None = None

    @property
    def label(self) -> str:
        """Ids often differ only at their ends."""
        half = _LABEL_CHARACTERS // 2 - 1
        return self.id if len(self.id) <= _LABEL_CHARACTERS else f"{self.id[:half]}…{self.id[-half:]}"


@dataclass(frozen=True)
class Drawing:
    template: ClassVar = "console/ops/graph.html"
    box_width: ClassVar = BOX_WIDTH
    box_height: ClassVar = BOX_HEIGHT
    title: str
    width: int
    height: int
    boxes: Sequence[tuple[Box, int, int]]
    arrows: Sequence[str]
    note: str


def draw(title: str, graph: Mapping[str, Sequence[str]], boxes: Sequence[Box], note: str) -> Drawing:
    """`graph` has every box's id as a key, with those that it points to."""
    layout = lay_out(graph)
    placed = [(box, *layout.corners[box.id]) for box in boxes]
    return Drawing(title, layout.width, layout.height, placed, list(layout.arrows.values()), note)
