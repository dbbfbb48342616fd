"""Finding plans. Evaluating, running and steering them are the planner's routes."""

from rest_framework.request import Request

from apps.admission.models import Plan
from apps.admission.plans import live
from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.routes.admissions import check_may_list
from apps.api.routing import routed
from apps.api.viewsets import ViewSet
from apps.kernel.plans.views import PlanView
from apps.listing.admissions import PlanFilters


@routed("/plans")
class Plans(ViewSet):
    queryset = Plan.objects.only("id")
    filterset_class = PlanFilters
    ordering = "-id"
    seen_by = "planner"
    permission_classes = needs(read="planner")

    def list(self, request: Request, query: Paging) -> Page[PlanView]:
        """List plans, newest first."""
        check_may_list(self.actor)
        page = self.page(lambda row: str(row.id))
        views = live.views(page.results)
        return Page([views[each] for each in page.results if each in views], page.next)
