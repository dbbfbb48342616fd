"""The list of plans."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.models import Plan
from apps.admission.plans import live
from apps.console import words
from apps.console.blocks import Action, Live, Table, url, with_note
from apps.console.cells import sums_of_money, when
from apps.console.lists.base import Column, ListAdmin, money_cells
from apps.console.pages.plans import display
from apps.kernel.model.money import to_nanos
from apps.kernel.model.plans import UNDER_WAY, PlanState
from apps.kernel.plans.views import PlanView
from apps.listing.admissions import PlanFilters
from apps.tenancy import access
from apps.tenancy.actor import Actor

_ON_THE_HOME_PAGE = 5


class Plans(ListAdmin[Plan]):
    model, filterset_class = Plan, PlanFilters
    title = gettext_lazy("Plans")
    advice = gettext_lazy("No plans yet. A planner sends one to POST /api/v1/plans, and it appears here.")
    list_filter = ("tenant", "is_at_risk", "from", "to", "state")
    sortable_by = ("id", "tenant", "state")
    exported = ("id", "created_at", "ended_at", "tenant", "state", "items", "cost", "currency")
    refresh_ms = Live.every_ms

    def columns(self, rows: Sequence[Plan]) -> list[Column[Plan]]:
        views = live.views([str(row.id) for row in rows])

        def of_view(cell: Callable[[PlanView], object]) -> Callable[[Plan], object]:
            return lambda row: (plan := views.get(str(row.id))) and cell(plan)

        return [
            Column(
                _("Plan"), of_view(lambda plan: with_note(display.to_plan(plan), when(plan.created_at))), "id"
            ),
            Column(_("Tenant"), of_view(lambda plan: plan.tenant_id), "tenant"),
            Column(
                _("State"),
                of_view(lambda plan: with_note(display.standing(plan), display.cause(plan))),
                "state",
            ),
            Column(_("Items done"), of_view(_progress)),
            Column(_("Bottleneck"), of_view(lambda plan: plan.bottleneck and plan.bottleneck.resource_id)),
            Column(_("Finish"), of_view(_finish)),
            Column(_("Cost"), of_view(_spent), is_money=True),
        ]

    def records(self, rows: Sequence[Plan]) -> list[list[Any]]:
        return [
            [
                id_,
                plan.created_at,
                plan.ended_at,
                plan.tenant_id,
                plan.state,
                plan.items,
                *money_cells(plan.costs),
            ]
            for views in [live.views([str(row.id) for row in rows])]
            for id_ in (str(row.id) for row in rows)
            if (plan := views.get(id_))
        ]

    def narrow(self, rows: QuerySet[Plan], given: Mapping[str, Any]) -> QuerySet[Plan]:
        return rows.only("id", "tenant", "state")

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        return {"state": {each: display.state_name(each) for each in get_args(PlanState)}}


def under_way(actor: Actor) -> Table | None:
    shown = list(access.visible(actor, Plan).only("id").filter(state__in=UNDER_WAY)[:_ON_THE_HOME_PAGE])
    everything = Action(_("All"), url("plans"), "small")
    return Plans(actor).table(_("Plans under way"), shown, [everything]) if shown else None


def _progress(plan: PlanView) -> str:
    reviews = sum(step.queued for step in plan.steps if step.is_review)
    to_review = _("Waiting for review: %(count)s") % {"count": words.number(reviews)} if reviews else None
    return with_note(display.progress(plan.counts, plan.items), to_review)


def _finish(plan: PlanView) -> str | None:
    if display.was_refused(plan):
        return None
    return when(plan.ended_at) or display.expected_finish(plan)


def _spent(plan: PlanView) -> str | None:
    costs = plan.costs or {plan.currency or "": "0"}
    return sums_of_money({currency: to_nanos(amount) for currency, amount in costs.items()})
