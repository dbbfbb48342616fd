"""What the reports' pages say in the same way."""

from collections.abc import Callable, Iterable, Sequence

from django.http import HttpRequest
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.console import words
from apps.console.blocks import Notice
from apps.console.vocabulary import label
from apps.insights.forecasts.burn import Burn
from apps.insights.models import SimulatedTenant
from apps.kernel.model.money import NANOS
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.values import DAY_MS
from apps.tenancy import access
from apps.tenancy.actor import Actor

DIMENSIONS = {
    "tenant": gettext_lazy("Tenant"),
    "user": gettext_lazy("User"),
    "agent": gettext_lazy("Agent"),
    "capability": gettext_lazy("Capability"),
    "resource": gettext_lazy("Resource"),
    "workflow": gettext_lazy("Workflow"),
    "execution": gettext_lazy("Execution"),
    "source": gettext_lazy("Kind of charge"),
    "day": gettext_lazy("Day"),
    "month": gettext_lazy("Month"),
    "priority": gettext_lazy("Priority"),
    "reason": gettext_lazy("Reason"),
    "point": gettext_lazy("Point of refusal"),
}
SOURCES = {
    "ADMISSION": gettext_lazy("Admitted work"),
    "SPEND": gettext_lazy("Outside spend"),
    "OPENING_BALANCE": gettext_lazy("Opening balance"),
    "CREDIT": gettext_lazy("Credit"),
}


def dimension(name: str) -> str:
    return str(DIMENSIONS.get(name) or label(name))


def time_label(at: int, pattern: str) -> str:
    return date_format(timezone.localtime(to_datetime(at)), pattern)


def days_among(times: Sequence[int]) -> list[tuple[int, str]]:
    """A chart's marks: each day's name at its noon, if there are several."""
    noons = [(x, time_label(at, "D j M")) for x, at in enumerate(times) if time_label(at, "G") == "12"]
    return noons if times and times[-1] - times[0] > 3 * DAY_MS else []


def percent(share: float) -> str:
    return f"{words.number(f'{100 * share:.1f}'.removesuffix('.0'))}%"


def whole(value: float) -> str:
    return words.number(round(value))


def money_in(currency: str) -> Callable[[float], str]:
    """For a chart or a forecast, where the last digits mean nothing."""
    return lambda nanos: words.money(round(round(nanos), -7 if abs(nanos) >= NANOS / 10 else -3), currency)


def changed_address(request: HttpRequest, path: str = "", /, **changes: str | None) -> str:
    """This page's filters with some changed; None removes one."""
    query = request.GET.copy()
    for name, value in ({"cursor": None} | changes).items():
        query.pop(name, None)
        if value is not None:
            query[name] = value
    return f"{path or request.path}?{query.urlencode()}"


def simulated(actor: Actor, tenants: Iterable[str] = ()) -> Notice | None:
    """Of the tenants named, or else of all that the actor sees."""
    rows = access.visible(actor, SimulatedTenant)
    if named := list(filter(None, tenants)):
        rows = rows.filter(tenant__in=named)
    found = sorted(rows.values_list("tenant", flat=True))
    text = _("The history of %(tenants)s is simulated.") % {"tenants": words.some_of(found)}
    return Notice(text, "busy") if found else None


def running_out(outlook: Burn) -> str:
    """When, if ever. Every page that answers this says it so."""
    figures = outlook.figures
    if figures.consumed >= figures.limit:
        return _("Used up")
    if not outlook.course:
        return _("Too early to say")
    if expected := outlook.reaches_limit_at():
        return time_label(to_ms(expected), "j M H:i")
    looks_until = outlook.course[-1][0]
    if looks_until == figures.resets_at:
        return _("Lasts the period")
    return _("Not before it expires") if looks_until == figures.expires_at else _("Not within five weeks")
