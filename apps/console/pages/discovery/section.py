from django.utils.translation import gettext_lazy

from apps.console.pages.discovery import discovering
from apps.console.sections import Entry, Section

SECTION = Section(
    pages={"discovery": ("discovery/", discovering.discover)},
    entries=[Entry("capacity", gettext_lazy("Discovery"), "travel_explore", "discovery", "owner")],
)
