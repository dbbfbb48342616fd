"""A limit to try in a what-if, without going by way of its object's form."""

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration import edits, limits
from apps.configuration.kinds import KINDS
from apps.configuration.previews import preview
from apps.configuration.shapes import Untyped
from apps.console import words
from apps.console.forms.inputs import suggesting
from apps.insights.what_if import asking
from apps.insights.what_if.shapes import Altered
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import Resource
from apps.tenancy import access
from apps.tenancy.actor import Actor

_KINDS = {KINDS[name].key: KINDS[name] for name in ("resource", "quota", "budget")}


class TrialLimitForm(forms.Form):
    of_kind = forms.ChoiceField(
        label=gettext_lazy("Change a limit of"),
        choices=lambda: [(key, kind.label.capitalize()) for key, kind in _KINDS.items()],
        required=False,
        widget=forms.Select({"data-suggests-for": "of_id"}),
    )
    of_id = forms.CharField(
        label=gettext_lazy("Id"),
        help_text=gettext_lazy("Empty: no limit is changed."),
        required=False,
        widget=suggesting("resources"),
    )
    of_field = forms.ChoiceField(label=gettext_lazy("Which of a resource's limits"), required=False)
    new_limit = forms.CharField(label=gettext_lazy("New limit"), required=False)

    def __init__(self, actor: Actor, data: object, fields: list[tuple[str, str]]) -> None:
        super().__init__(data)  # type: ignore[arg-type]
        self._actor = actor
        self.fields["of_field"].choices = fields  # type: ignore[attr-defined]
        self.altered: list[Altered] = []

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors or not (given["of_id"] or given["new_limit"]):
            return
        kind = _KINDS[given["of_kind"] or "resources"]
        row = access.visible(self._actor, kind.model, "owner").filter(id=given["of_id"]).first()
        if row is None or not row.serves:
            raise forms.ValidationError({"of_id": _("Name one that is in service, and that you may edit.")})
        try:
            limit = Untyped(words.read_money(given["new_limit"], getattr(row.entity, "currency", None)))
            fields: dict[str, object] = {"limit": limit}
            if isinstance(row.entity, Resource):
                fields = limits.with_limits(row.entity, {given["of_field"]: limit})
            self.altered = asking.altered_by(
                preview(self._actor, [edits.patch(self._actor, kind, row.id, fields)])
            )
        except forms.ValidationError as error:
            raise forms.ValidationError({"new_limit": error}) from None
        except Problem as problem:
            raise forms.ValidationError({"new_limit": problem.detail}) from None
        if not self.altered:
            raise forms.ValidationError({"new_limit": _("That is its limit now, so nothing would differ.")})
