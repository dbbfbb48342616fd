"""A measured figure, its target, and how the two are printed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    """`runs` has one value for each run. The figure is their median."""

    name: str
    runs: Sequence[float]
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def value(self) -> float:
        return median(self.runs)

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and not self.value >= self.at_least
        return too_low or (self.at_most is not None and not self.value <= self.at_most)

    def __str__(self) -> str:
        spread = f"({_number(min(self.runs))} to {_number(max(self.runs))})" if len(self.runs) > 1 else ""
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        target = " and ".join(f"{word} {bound:g}" for word, bound in bounds if bound is not None)
        verdict = f"target {target}: {'MISSED' if self.missed else 'met'}" if target else ""
        return f"  {self.name:<44}{_number(self.value):>8} {self.unit:<10}{spread:<20}{verdict}".rstrip()


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
