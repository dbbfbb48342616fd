"""Several problems as one, so that their author can mend them all in one go."""

from collections.abc import Iterable
from itertools import islice

from apps.kernel.model.problems import Problem

MOST = 100


class Several(Problem):
    """To whoever expects one problem, it is the first."""

    def __init__(self, problems: list[Problem]) -> None:
        first = problems[0]
        super().__init__(first.status, first.code, first.detail, first.field)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def each_of(problem: Problem) -> list[Problem]:
    return problem.problems if isinstance(problem, Several) else [problem]


def raise_any(problems: Iterable[Problem]) -> None:
    if found := list(islice((each for problem in problems for each in each_of(problem)), MOST)):
        raise Several(found) if found[1:] else found[0]
