"""A chart that the server draws, so that it needs no script and refreshes with the page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from apps.console import words

_MOST_LABELS = 7


class Series(NamedTuple):
    """Bars are stacked. A band lies between `low` and `values`. None leaves a gap."""

    name: str
    values: Sequence[float | None]
    colour: Literal["accent", "good", "busy", "bad", "grey", "blue", "pale"] = "accent"
    shape: Literal["bar", "line", "dashed", "band"] = "bar"
    low: Sequence[float | None] = ()


def _count(value: float) -> str:
    return words.number(round(value) if abs(value) >= 10 or value == round(value) else f"{value:.2g}")


@dataclass(frozen=True)
class Chart:
    """In the drawing, a label is one unit wide and the scale runs from 100 at the bottom to 0."""

    template: ClassVar = "console/insights/chart.html"
    title: str
    labels: Sequence[str]
    series: Sequence[Series]
    worded: Callable[[float], str] = _count
    note: str = ""
    marks: Sequence[tuple[int, str]] = ()
    """The places on the axis that may be named, and how. By default, any by its label."""
    event: tuple[int, str] | None = None
    """A place to mark with a line, and what happens there."""

    @property
    def event_percent(self) -> float:
        return round(100 * (self.event[0] + 0.5) / len(self.labels), 2) if self.event else 0

    @cached_property
    def ticks(self) -> list[float]:
        """From the top down, at round numbers."""
        bars = [each.values for each in self.series if each.shape == "bar"]
        values = [0, *(value or 0 for each in self.series for value in each.values)]
        values += [sum(max(0, each or 0) for each in stack) for stack in zip(*bars, strict=True)]
        rough = max(4, max(values) - min(values)) / 4
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough)
        top = max(1, math.ceil(max(values) / step))
        return [step * each for each in range(top, math.floor(min(values) / step) - 1, -1)]

    def scale(self) -> list[str]:
        return [self.worded(each) for each in self.ticks]

    def paths(self) -> list[tuple[Series, str]]:
        tops, drawn = [0.0] * len(self.labels), []
        for each in self.series:
            points = [(x, value) for x, value in enumerate(each.values) if value is not None]
            if each.shape == "bar":
                drawn.append((each, "".join(self._bar(x, value, tops) for x, value in points if value)))
                continue
            points += reversed([(x, value) for x, value in enumerate(each.low) if value is not None])
            steps = "L".join(f"{x + 0.5} {self._y(value)}" for x, value in points)
            drawn.append((each, steps and f"M{steps}"))
        return drawn

    def tips(self) -> list[str]:
        return [
            "\n".join([label, *filter(None, (self._tip(each, x) for each in self.series))])
            for x, label in enumerate(self.labels)
        ]

    def axis(self) -> list[tuple[str, str]]:
        """A few labels, each with its distance from the left in per cent."""
        marks = self.marks or list(enumerate(self.labels))
        every = math.ceil(len(marks) / _MOST_LABELS) or 1
        return [(text, f"{100 * (x + 0.5) / len(self.labels):.2f}") for x, text in marks[every // 2 :: every]]

    def _bar(self, x: int, value: float, tops: list[float]) -> str:
        base = tops[x] if value > 0 else 0
        tops[x] += max(0, value)
        return f"M{x + 0.1:.1f} {self._y(base)}V{self._y(base + value)}h0.8V{self._y(base)}z"

    def _tip(self, series: Series, x: int) -> str:
        value = series.values[x]
        if value is None or (series.shape == "bar" and not value):
            return ""
        low = f"{self.worded(series.low[x] or 0)} – " if series.low else ""
        return f"{series.name}: {low}{self.worded(value)}"

    def _y(self, value: float) -> str:
        top, bottom = self.ticks[0], self.ticks[-1]
        return f"{100 * (top - value) / (top - bottom):.2f}"
