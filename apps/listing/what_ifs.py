"""The filters of what-ifs."""

from typing import Literal

from django.utils.translation import gettext_lazy as _

from apps.listing.filters import Filters, any_of, between, json_values, search

WhatIfStatus = Literal["PENDING", "RUNNING", "DONE", "FAILED"]


class WhatIfFilters(Filters):
    q = search(
        _("Object"),
        "Part of the id of an object that it changes, finds a limit of, or plays a trace on",
        *("changed", "question__search__id", "question__trace__terms__resource"),
        changed=json_values("question", "$.altered[*].id"),
    )
    status = any_of(_("State"), WhatIfStatus)
    from_, to = between("created_at")
