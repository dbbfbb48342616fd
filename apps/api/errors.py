"""Every failure is answered as an RFC 9457 problem."""

import logging
from collections.abc import Iterable
from typing import Any

import msgspec
import psycopg
from django import db
from django.http import HttpResponse
from rest_framework.exceptions import PermissionDenied

from apps.admission.turn.runner import unavailable
from apps.api import gate
from apps.api.planner.http import ProblemBody, problem_headers
from apps.kernel.model.problems import Problem, forbidden

logger = logging.getLogger(__name__)


class WrongMethod(Problem):
    def __init__(self, allowed: Iterable[str]) -> None:
        self.allow = ", ".join(sorted(allowed))
        super().__init__(405, "METHOD_NOT_ALLOWED", f"This address takes {self.allow}.")


def nothing_here() -> Problem:
    return Problem(404, "NOT_FOUND", "There is no such address. None ends in a slash; /api/docs lists them.")


def exception_handler(error: Exception, context: dict[str, Any]) -> HttpResponse:
    if isinstance(error, Problem):
        return refusal(error)
    if isinstance(error, PermissionDenied):
        return refusal(forbidden(str(error.detail)))
    is_read_only = isinstance(error.__cause__, psycopg.errors.ReadOnlySqlTransaction)
    if is_read_only or isinstance(error, db.OperationalError | db.InterfaceError):
        return refusal(unavailable())
    logger.error("%s %r failed.", context["request"].method, context["request"].path, exc_info=error)
    return refusal(gate.failure())


def refusal(problem: Problem) -> HttpResponse:
    headers = {name.decode(): value.decode() for name, value in problem_headers(problem)}
    if isinstance(problem, WrongMethod):
        headers["Allow"] = problem.allow
    return HttpResponse(msgspec.json.encode(ProblemBody.of(problem)), status=problem.status, headers=headers)
