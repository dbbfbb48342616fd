"""The period and the filters that the usage pages share."""

from datetime import date, timedelta
from typing import Any, get_args

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.console.forms.inputs import LabelsField, suggesting
from apps.console.forms.plain import FilterForm
from apps.console.pages.insights import wording
from apps.insights.reports import usage
from apps.insights.reports.spans import Span
from apps.kernel.model.periods import local_time
from apps.kernel.model.values import LABEL_PREFIX, is_label
from apps.tenancy.actor import Actor

SELECTORS: tuple[usage.Selector, ...] = get_args(usage.Selector)


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")

    def validate(self, value: date | None) -> None:
        super().validate(value)
        if value and not 2000 <= value.year <= 2100:
            raise forms.ValidationError(self.error_messages["invalid"])


class UsageFilters(FilterForm):
    """Filters beyond the tenant come from drilling down, and have an input only while they are set."""

    first = DayField(label=gettext_lazy("From"), required=False)
    last = DayField(label=gettext_lazy("Through"), required=False)
    by = forms.ChoiceField(
        label=gettext_lazy("Group by"),
        choices=[(each, wording.DIMENSIONS[each]) for each in (*SELECTORS, "day", "month")],
        required=False,
    )
    label = forms.CharField(label=gettext_lazy("Or by the label"), required=False)
    labels = LabelsField()
    tenant = forms.CharField(label=gettext_lazy("Tenant"), required=False, widget=suggesting("tenants"))

    def __init__(self, query: QueryDict, actor: Actor) -> None:
        today, tenants = timezone.localdate(), actor.tenants()
        is_one_tenant = query.get("tenant") or (tenants is not None and len(tenants) == 1)
        defaults = {
            "first": today.replace(day=1),
            "last": today,
            "by": "resource" if is_one_tenant else "tenant",
        }
        given: dict[str, Any] = {name: value for name, value in query.dict().items() if value}
        super().__init__(defaults | given, initial=defaults)
        for name in (*SELECTORS[1:], *filter(is_label, given)):
            if name in given:
                self.fields[name] = forms.CharField(
                    label=wording.dimension(name), required=False, strip=False
                )

    def clean_label(self) -> str:
        name = self.cleaned_data["label"].removeprefix(LABEL_PREFIX)
        if name and not is_label(LABEL_PREFIX + name):
            raise forms.ValidationError(_("Give a label's name, such as project."))
        return LABEL_PREFIX + name if name else ""

    def clean(self) -> None:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first and last and last < first:
            self.add_error("last", _("The period ends before it begins."))
        elif first and last and (last - first).days > 20 * 366:
            self.add_error("first", _("Choose a period of at most 20 years."))

    def report(self, actor: Actor) -> usage.Report:
        """Of a valid form, in the viewer's time zone."""
        given, zone = self.cleaned_data, timezone.get_current_timezone_name()
        span = Span(local_time(zone, given["first"]), local_time(zone, given["last"] + timedelta(days=1)))
        filters = {name: given[name] for name in (*SELECTORS, *filter(is_label, given)) if given.get(name)}
        filters |= {LABEL_PREFIX + name: value for name, value in given["labels"].items()}
        return usage.prepare(actor, span, zone, (given["label"] or given["by"],), **filters)
