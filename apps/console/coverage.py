"""Whom a quota or budget covers, and over what time, in words for its preview."""

from django.utils.translation import gettext as _

from apps.audit import clock
from apps.configuration import limits
from apps.configuration.previews import Preview
from apps.console import words
from apps.console.blocks import Table, with_note
from apps.console.vocabulary import label, value_name
from apps.kernel.model.configured_limits import allowance_limit
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.schema import Budget, Quota

MOST_SHOWN = 20


def table(checked: Preview) -> Table | None:
    covered = [
        step.after.entity
        for step in checked.steps
        if isinstance(step.after.entity, Quota | Budget) and step.after.state != "RETIRED"
    ]
    zone = checked.configuration.time_zone
    rows = [[each.id, _whom(each), _period(each, zone)] for each in covered[:MOST_SHOWN]]
    note = _("The first %(count)s are shown.") % {"count": MOST_SHOWN} if covered[MOST_SHOWN:] else ""
    return Table(_("What it covers"), [_("Id"), _("Whom"), _("Period")], rows, note=note) if rows else None


def _whom(allowance: Quota | Budget) -> str:
    only = [
        f"{label(key)}: {value}" for key, value in limits.selected(allowance).items() if value != limits.EACH
    ]
    whose = _("Only %(selectors)s") % {"selectors": "; ".join(only)} if only else _("All work")
    if apart := [label(each).lower() for each in limits.parts_of_a_name(allowance)]:
        return with_note(whose, _("The limit is for each %(parts)s apart.") % {"parts": "/".join(apart)})
    is_everyone = allowance.tenant is None
    return with_note(whose, _("All tenants share one limit.") if is_everyone else _("It shares one limit."))


def _period(allowance: Quota | Budget, zone: str) -> str:
    limit = allowance_limit(allowance, zone, ())
    if not limit.period:
        return _("What runs at any one time")
    if not limit.zone:
        return with_note(value_name(limit.period), _("It never starts again."))
    start, end = (words.moment(to_datetime(at)) for at in limit.period_at(to_ms(clock.now())))
    present = _("Now %(start)s to %(end)s, by the calendar of %(zone)s. Use since then already counts.")
    return with_note(value_name(limit.period), present % {"start": start, "end": end, "zone": limit.zone})
