"""What every page goes through: who is asking, how a refusal is shown, and the frame around the blocks."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.console.blocks import Action, Block, Notice, url
from apps.console.forms import refusals
from apps.console.sections import View
from apps.console.site import actor_of, site
from apps.console.viewer import as_typed
from apps.kernel.model.problems import Problem, forbidden, invalid, not_found
from apps.tenancy.actor import Actor, Role


def page(view: View) -> View:
    """Calls `view(request, actor, ...)` for someone signed in."""

    @wraps(view)
    def serve(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            if any("\0" in text for _name, texts in request.GET.lists() for text in texts):
                raise invalid(None, _("The address holds a character that cannot be searched for."))
            with as_typed(request):
                return view(request, actor_of(request), **arguments)
        except Problem as problem:
            return _refusal(request, problem)

    guarded: View = site.admin_view(serve)
    return guarded


def show(
    request: HttpRequest,
    title: str,
    *blocks: Block | None,
    trail: Sequence[Action] = (),
    actions: Sequence[Action | None] = (),
    status: int = 200,
) -> HttpResponse:
    context = {"title": title, "blocks": blocks, "trail": trail, "actions": list(filter(None, actions))}
    return render(request, "console/page.html", site.each_context(request) | context, status=status)


def nothing_here(request: HttpRequest, actor: Actor) -> HttpResponse:
    raise not_found("page", request.path)


def require(actor: Actor, role: Role) -> None:
    """For a page that is of no use without this role somewhere. Its rows are still scoped one by one."""
    if not actor.holds_anywhere(role):
        raise forbidden(_("Your role does not allow this. Ask an owner or an administrator."))


def _refusal(request: HttpRequest, problem: Problem) -> HttpResponse:
    title, text = _("That did not work"), refusals.in_labels(problem.detail)
    if problem.status == 403:
        title = _("Not allowed")
    elif problem.status == 404:
        title, text = _("Not found"), _("There is nothing here that you can see.")
    return show(request, title, Notice(text, "bad", [Action(_("Home"), url("index"))]), status=problem.status)
