from functools import partial

from django.utils.translation import gettext_lazy

from apps.console.pages.attention import center, deliveries, fixing, item, receivers, reconciling
from apps.console.sections import Entry, Section, View

_ITEM = "attention/<number:number>/"


def _pages_of(medium: str) -> dict[str, tuple[str, View]]:
    name = medium.lower()
    one = f"{name}s/<number:number>/"
    pages: dict[str, tuple[str, View]] = {
        f"{name}s": (f"{name}s/", receivers.Receivers.view),
        f"{name}_add": (f"{name}s/_add/", receivers.create),
        name: (one, deliveries.read),
        f"{name}_edit": (f"{one}edit/", receivers.edit),
        f"{name}_delete": (f"{one}remove/", receivers.delete),
        f"{name}_replay": (f"{one}replay/", deliveries.replay),
    }
    return {route: (path, partial(view, medium=medium)) for route, (path, view) in pages.items()}


SECTION = Section(
    pages={
        "attention": ("attention/", center.Items.view),
        "attention_item": (_ITEM, item.read),
        "attention_assign": (f"{_ITEM}assign/", item.assign),
        "attention_snooze": (f"{_ITEM}snooze/", item.snooze),
        "attention_remedy": (f"{_ITEM}remedy/<slug:name>/", fixing.apply),
        "admission_reconcile": ("admissions/<id:admission_id>/reconcile/", reconciling.reconcile),
        **_pages_of(receivers.WEBHOOK),
        **_pages_of(receivers.CHANNEL),
        "webhook_rotate": ("webhooks/<number:number>/rotate/", receivers.rotate),
        "delivery": ("deliveries/<number:number>/", deliveries.read_one),
    },
    entries=[
        Entry("now", gettext_lazy("Attention"), "notifications", "attention", badge=center.unanswered),
        Entry("organisation", gettext_lazy("Webhooks"), "webhook", "webhooks", role="owner"),
    ],
    object_figures=center.on_object,
    admission_blocks=reconciling.offer,
)
