"""Forms that are not made from the schema, and the step that runs any form's action."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any, TypeVar

from django import forms
from django.contrib.auth.password_validation import password_validators_help_texts
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from apps.audit.trail import MAX_REASON_CHARACTERS
from apps.configuration import several
from apps.console.forms import refusals
from apps.console.forms.structured import StructForm
from apps.kernel.model.problems import OwnReview, Problem, conflict, forbidden

Result = TypeVar("Result")

_FORMS_REMEMBERED = 20


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def reason_field(*, required: bool = False) -> forms.CharField:
    return forms.CharField(
        label=_("Reason"),
        help_text=_("Kept in the audit trail with your name."),
        max_length=MAX_REASON_CHARACTERS,
        required=required,
        widget=forms.TextInput({"class": "wide"}),
    )


class ReasonForm(forms.Form):
    reason = reason_field()


class FileForm(forms.Form):
    """Its refusals are about a file, and keep the file's own names for things."""


def any_of(label: Any, choices: Any, everything: Any = None) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", everything or _("Any")), *choices], required=False)


class FilterForm(forms.Form):
    """The filters of a report or a live page, read from the address. Stored rows have `apps.listing`."""

    def given(self, name: str) -> Any:
        return self.cleaned_data[name] if self.is_valid() else None

    def empty(self, advice: str) -> str:
        return str(_("Nothing matches these filters.")) if self.has_changed() else advice


def attempt(action: Callable[[], Result], form: forms.Form, *others: forms.Form) -> Result | None:
    """The action's result if the forms are valid and it goes through.

    A refusal is put on the first form, unless another has its field in `inputs_of`.
    """
    if not all([each.is_valid() for each in (form, *others)]):  # noqa: C419 - each form must get its errors
        return None
    try:
        return action()
    except Problem as problem:
        for each in map(_translated, several.each_of(problem)):
            for other in others:
                if name := getattr(other, "inputs_of", {}).get(each.field):
                    other.add_error(name, each.detail)
                    break
            else:
                _blame(form, each)
        return None


def _blame(form: forms.Form, problem: Problem) -> None:
    if isinstance(form, FileForm):
        form.add_error(None, str(problem))
        return
    problem = Problem(problem.status, problem.code, refusals.in_labels(problem.detail), problem.field)
    if isinstance(form, StructForm):
        form.blame(problem)
    elif problem.field in form.fields:
        form.add_error(problem.field, problem.detail)
    else:
        form.add_error(None, refusals.located(problem.field, problem.detail))


def once(request: HttpRequest, action: Callable[[], Result]) -> Callable[[], Result]:
    """For a form whose reply shows a secret, and so cannot redirect: reloading that page sends it again.

    Each showing of a form has a CSRF token of its own, so only a repeat has the same content.
    """

    def unless_repeated() -> Result:
        digest, sent = sha256(request.POST.urlencode().encode()).hexdigest(), request.session.get("sent", [])
        if digest in sent:
            said = _(
                "This form was already sent, so nothing more was made."
                " If you did not copy a secret, rotate it."
            )
            raise conflict("ALREADY_SENT", str(said))
        result = action()
        request.session["sent"] = [digest, *sent][:_FORMS_REMEMBERED]
        return result

    return unless_repeated


def _translated(problem: Problem) -> Problem:
    """The kernel speaks English alone. These are the refusals of its that people meet in forms."""
    if isinstance(problem, OwnReview):
        said = _("You issued the key that submitted this plan, so someone else must review it.")
        return forbidden(str(said))
    detail = {
        "NOT_FOUND": _("This does not exist, or you cannot see it.")
        if problem.field
        else _("Something named here does not exist, or you cannot see it."),
        "NOT_QUEUED": _("It is no longer waiting."),
    }.get(problem.code, problem.detail)
    return Problem(problem.status, problem.code, str(detail), problem.field)


def done(action: Callable[[], object], form: forms.Form) -> bool:
    """`attempt`, for an action whose result says nothing."""
    attempt(action, form)
    return form.is_valid()


def password_rules() -> str:
    return " ".join(password_validators_help_texts())
