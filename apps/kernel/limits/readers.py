"""How the amount that work takes of a meter is read off its lines."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from apps.kernel.model.admission import Lines
from apps.kernel.model.limits import Limit
from apps.kernel.model.units import OUTPUT, Weights, counted, weights_with_passed

Reader: TypeAlias = Callable[[Lines], int]

_OUTPUT = weights_with_passed(((OUTPUT, 1),))


def of_line(limit: Limit, index: int) -> Reader:
    if limit.counting.max_output and (OUTPUT, 1) in limit.weights:
        return _with_most_output(limit.weights, index)
    return _of_line(limit.measure, limit.currency, limit.weights, index)


def of_all_lines(limit: Limit) -> Reader:
    """With no resource selector an admission counts once: its largest quantity, or one slot."""
    return _of_all_lines(limit.measure, limit.currency, limit.weights)


def slots(index: int) -> Reader:
    return _of_line("slots", "", (), index)


def requests_in(lines: Lines) -> int:
    most = 0
    for line in lines:
        if line.asked > most:
            most = line.asked
    return most


def all_money(lines: Lines) -> int:
    return sum([line.money for line in lines])


def nothing(lines: Lines) -> int:
    return 0


def once(lines: Lines) -> int:
    return 1


@lru_cache(maxsize=1024)
def _of_line(measure: str, currency: str, weights: Weights, index: int) -> Reader:
    if measure == "money":
        return lambda lines: lines[index].money if lines[index].currency == currency else 0
    if measure == "amounts":
        return lambda lines: counted(weights, lines[index].amounts)
    if measure == "slots":
        return lambda lines: lines[index].slots
    return lambda lines: getattr(lines[index], measure)


@lru_cache(maxsize=1024)
def _with_most_output(weights: Weights, index: int) -> Reader:
    def read(lines: Lines) -> int:
        line = lines[index]
        return counted(weights, line.amounts) + max(0, line.most_output - counted(_OUTPUT, line.amounts))

    return read


@lru_cache(maxsize=1024)
def _of_all_lines(measure: str, currency: str, weights: Weights) -> Reader:
    if measure == "money":

        def money(lines: Lines) -> int:
            total = 0
            for line in lines:
                if line.currency == currency:
                    total += line.money
            return total

        return money
    if measure == "amounts":
        return lambda lines: sum([counted(weights, line.amounts) for line in lines])
    return requests_in if measure == "quantity" else once
