from django.utils.translation import gettext_lazy

from apps.console.pages.plans import items, listing, plan, review, review_queue, steering
from apps.console.sections import Entry, Section

_PLAN = "plans/<id:plan_id>/"

SECTION = Section(
    pages={
        "plans": ("plans/", listing.Plans.view),
        "plan": (_PLAN, plan.read),
        "plan_items": (f"{_PLAN}items/", items.browse),
        "plan_steer": (f"{_PLAN}steer/<slug:verb>/", steering.steer),
        "reviews": ("reviews/", review_queue.browse),
        "review": ("reviews/<id:admission_id>/", review.read),
    },
    entries=[
        Entry("operations", gettext_lazy("Plans"), "schema", "plans"),
        Entry("now", gettext_lazy("Reviews"), "fact_check", "reviews", "reviewer", review_queue.count),
    ],
    admission_blocks=plan.of_admission,
)
