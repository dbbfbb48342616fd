"""The list of admissions, and reconciling several of them."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.models import Admission
from apps.attention import remedies
from apps.attention.causes import unknown_outcomes
from apps.console import cells, reasons, words
from apps.console.blocks import with_note
from apps.console.forms.plain import reason_field
from apps.console.lists import acting
from apps.console.lists.base import Column, ListAdmin, money_cells
from apps.console.pages.admissions import asked_for, booked_as, totals
from apps.console.pages.attention.reconciling import ending_form
from apps.kernel.model import admission as kernel
from apps.kernel.model.money import to_decimal
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Report
from apps.listing.admissions import AdmissionFilters


class Admissions(ListAdmin[Admission]):
    model, filterset_class = Admission, AdmissionFilters
    title = gettext_lazy("Admissions")
    advice = gettext_lazy("Nothing has asked for capacity yet. The home page shows how.")
    list_filter = ("tenant", "resource_id", "user_id", "from", "to", "labels", "state")
    sortable_by = ("id", "tenant")
    actions, acted_on_by = ("reconcile",), "reviewer"
    exported = (
        *("id", "created_at", "tenant", "state", "execution_id", "idempotency_key"),
        *("user_id", "agent_id", "capability", "resources", "labels", "reason", "cost", "currency"),
    )

    def columns(self, rows: Sequence[Admission]) -> list[Column[Admission]]:
        body = {row: row.decoded() for row in rows}
        return [
            Column(
                _("Admission"), lambda row: with_note(cells.to_admission(str(row.id)), _part_of(body[row]))
            ),
            Column(_("Asked"), lambda row: cells.when(row.created_at), "id"),
            Column(_("Tenant"), lambda row: with_note(row.tenant, body[row].user), "tenant"),
            Column(_("Asks for"), lambda row: with_note(_wanted(body[row]), booked_as(body[row]))),
            Column(
                _("State"), lambda row: with_note(cells.state(row.state), reasons.why_held(body[row].verdict))
            ),
            Column(_("Cost"), lambda row: cells.sums_of_money(_costs(body[row])), is_money=True),
        ]

    def records(self, rows: Sequence[Admission]) -> list[list[Any]]:
        return [
            [
                *(row.id, row.created_at, row.tenant, row.state, row.execution_id, row.idempotency_key),
                *(each.user, each.request.agent_id, each.request.capability, asked_for(each)),
                *(
                    each.request.labels,
                    _reason(each),
                    *money_cells({unit: to_decimal(nanos) for unit, nanos in _costs(each).items()}),
                ),
            ]
            for row in rows
            for each in [row.decoded()]
        ]

    def to_act_on(self, rows: QuerySet[Admission]) -> QuerySet[Admission]:
        return super().to_act_on(rows).filter(state__in=unknown_outcomes.STATES)

    @admin.action(description=gettext_lazy("Reconcile"))
    def reconcile(self, request: HttpRequest, ticked: QuerySet[Admission]) -> HttpResponse | None:
        rows = acting.chosen(ticked)
        form = ending_form(acting.answered(request), [row.decoded() for row in rows])
        form.fields["outcome"].help_text = _("To give what one really used, reconcile it from its own page.")
        form.fields["reason"] = reason_field()

        def each() -> dict[Admission, Problem]:
            refused, report = {}, Report(outcome=form.cleaned_data["outcome"])
            for row in rows:
                try:
                    remedies.reconcile_admission(
                        self.actor, str(row.id), report, reason=form.cleaned_data["reason"]
                    )
                except Problem as problem:
                    refused[row] = problem
            return refused

        return acting.confirm(self, request, rows, form, each)


def _part_of(admission: kernel.Admission) -> str | None:
    step = admission.step
    return f"{step.step_id}: {step.item_id}" if step else admission.request.execution_id


def _wanted(admission: kernel.Admission) -> str:
    return admission.request.capability or words.some_of(asked_for(admission), 3)


def _reason(admission: kernel.Admission) -> str | None:
    return admission.verdict.reason if admission.verdict else None


def _costs(admission: kernel.Admission) -> dict[str, int]:
    return totals(admission.used) if admission.granted_at else {}
