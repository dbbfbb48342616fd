"""The two steps of an action on several rows: saying what it will do, and telling what it did."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.translation import gettext as _

from apps.attention.working import MOST_AT_ONCE
from apps.console import words
from apps.console.blocks import Action, Form, Notice, Submit
from apps.console.forms.plain import done
from apps.console.lists.base import ListAdmin, Row
from apps.console.page import show
from apps.kernel.model.problems import Problem, invalid


def chosen(rows: QuerySet[Row]) -> list[Row]:
    found = list(rows[: MOST_AT_ONCE + 1])
    if len(found) > MOST_AT_ONCE:
        advice = _("More than %(most)s rows match. Narrow the filters, or tick one page at a time.")
        raise invalid(None, advice % {"most": MOST_AT_ONCE})
    return found


def answered(request: HttpRequest) -> QueryDict | None:
    """The data of an action's own form, once that has been shown."""
    return request.POST if "step" in request.POST else None


def confirm(
    listed: ListAdmin[Row],
    request: HttpRequest,
    rows: Sequence[Row],
    form: forms.Form,
    act: Callable[[], Mapping[Any, Problem]],
    warning: str = "",
) -> HttpResponse | None:
    """`act` gives the refusals. The form names the rows that it showed, so newer ones are left alone."""
    if not rows:
        messages.warning(request, _("Nothing was done: those rows have changed, or are not yours to change."))
        return None
    if done(lambda: report(request, len(rows), act()), form):
        return None
    name, back = request.POST["action"], request.get_full_path()
    title = str(listed.get_actions(request)[name][2])
    kept = [("action", name), *((ACTION_CHECKBOX_NAME, row.pk) for row in rows)]
    return show(
        request,
        title,
        Notice(warning, "busy") if warning else None,
        Form([form], [Submit(title)], back, kept),
        listed.table(_("Selected: %(ids)s") % {"ids": words.number(len(rows))}, rows),
        trail=[Action(listed.title, back)],
    )


def report(request: HttpRequest, count: int, refused: Mapping[Any, Problem]) -> None:
    if count > len(refused):
        messages.success(
            request, _("Done: %(done)s of %(all)s.") % {"done": count - len(refused), "all": count}
        )
    for why, times in Counter(problem.detail for problem in refused.values()).most_common(5):
        messages.error(request, _("Not done: %(count)s. %(why)s") % {"count": times, "why": why})
