"""What Unfold's own templates say on our pages. Unfold has no translations, so the catalogue holds them."""

from django.utils.translation import gettext_noop

MESSAGES = (
    gettext_noop("Choose file to upload"),
    gettext_noop("Apply Filters"),
    gettext_noop("Select all rows"),
    gettext_noop("Select record"),
)
