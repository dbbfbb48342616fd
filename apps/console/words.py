"""Durations, numbers and money as people read and type them, in the viewer's language."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.utils.formats import date_format, get_format
from django.utils.timezone import localtime, now
from django.utils.translation import gettext as _
from django.utils.translation import pgettext_lazy

from apps.configuration.sheets.numbers import without_currency
from apps.kernel.model.money import NANOS, to_decimal
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS

_UNITS = {"d": DAY_MS, "h": HOUR_MS, "min": MINUTE_MS, "s": SECOND_MS, "ms": 1}
_SPELLINGS = {
    spelling: _UNITS[unit]
    for unit, spellings in {
        "d": "d day days dia dias",
        "h": "h hr hour hours hora horas",
        "min": "m min minute minutes minuto minutos",
        "s": "s sec seg second seconds segundo segundos",
        "ms": "ms",
    }.items()
    for spelling in spellings.split()
}
_DURATION_PART = re.compile(r"([0-9.,]{1,20}) ?([a-z]{1,10}) ?")
_CLOCK_TIME = re.compile(r"(?P<hour>[0-9]{1,2})(?:[:h](?P<minute>[0-9]{2})|h)?(?: ?(?P<half>[ap])m)?")
_CENT = NANOS // 100
_SYMBOLS = {
    "USD": pgettext_lazy("before an amount in US dollars", "$"),
    "BRL": "R$\xa0",
    "EUR": "€",
    "GBP": "£",
}


def duration(ms: int) -> str:
    """Exact, so that it can be typed back: "1 h 30 min"."""
    parts = []
    for unit, length in _UNITS.items():
        whole, ms = divmod(ms, length)
        if whole:
            parts.append(f"{whole} {unit}")
    return " ".join(parts) or "0 s"


def rough_duration(ms: int) -> str:
    """To the second once it is that long, and at most two units."""
    return " ".join(duration(ms if ms < SECOND_MS else round(ms, -3)).split()[:4])


def read_duration(text: str) -> int:
    text = " ".join(text.lower().split())
    parts = _DURATION_PART.findall(text)
    if text != "0" and (_DURATION_PART.sub("", text) or any(unit not in _SPELLINGS for _n, unit in parts)):
        raise ValidationError(_("Give a length of time with its unit, such as 400 ms, 30 s, 5 min or 2 d."))
    ms = sum(Decimal(read_number(amount)) * _SPELLINGS[unit] for amount, unit in parts)
    if ms % 1:
        raise ValidationError(_("The smallest step is 1 ms."))
    return int(ms)


def plain_number(value: str | int | float) -> str:
    """With the viewer's decimal mark and no grouping, for an input."""
    return format(Decimal(str(value)), "f").replace(".", get_format("DECIMAL_SEPARATOR"))


def number(value: str | int | float) -> str:
    marks = {ord("."): get_format("DECIMAL_SEPARATOR"), ord(","): get_format("THOUSAND_SEPARATOR")}
    return format(Decimal(str(value)), ",f").translate(marks)


def read_number(text: str) -> str:
    """A decimal string. Grouping must be by threes, so that another language's mark is not misread."""
    point, group = get_format("DECIMAL_SEPARATOR"), get_format("THOUSAND_SEPARATOR")
    text = f"0{text}" if text.startswith(point) else text
    whole = rf"[0-9]{{1,30}}|[1-9][0-9]{{0,2}}(?:{re.escape(group)}[0-9]{{3}}){{1,9}}"
    if not re.fullmatch(rf"(?:{whole})(?:{re.escape(point)}[0-9]{{1,30}})?", text):
        raise ValidationError(
            _("Give a number that is not negative, such as %(whole)s or %(fraction)s.")
            % {"whole": 1500, "fraction": plain_number("12.40")}
        )
    return text.replace(group, "").replace(point, ".")


def read_money(text: str, currency: str | None) -> str:
    """It may carry the sign or the code of its currency, where that is known."""
    amount, marked = without_currency(text)
    if marked and not currency:
        raise ValidationError(_("Give the amount without its currency."))
    if marked and marked != currency:
        raise ValidationError(_("This amount must be in %(currency)s.") % {"currency": currency})
    return read_number(amount)


def read_clock_time(text: str) -> str:
    """As "09:00", if it was "9:00", "9h", "9h00" or "9 am"."""
    time = _CLOCK_TIME.fullmatch(text.lower())
    if not time or (time["half"] and not 1 <= int(time["hour"]) <= 12):
        return text
    hour = int(time["hour"]) % 12 + 12 * (time["half"] == "p") if time["half"] else int(time["hour"])
    return f"{hour:02}:{time['minute'] or '00'}"


def cents(nanos: int, currency: str) -> str:
    """For comparing and adding up by eye. Something never shows as nothing."""
    if 0 < abs(nanos) < _CENT // 2:
        return f"{'>' if nanos < 0 else '<'}{money(_CENT if nanos > 0 else -_CENT, currency)}"
    rounded = (abs(nanos) + _CENT // 2) // _CENT * _CENT
    return money(-rounded if nanos < 0 else rounded, currency)


def money(nanos: int, currency: str) -> str:
    """Every decimal place that the amount has: rounding would hide small charges."""
    symbol = _SYMBOLS.get(currency, f"{currency}\xa0")
    return f"{'−' if nanos < 0 else ''}{symbol}{number(to_decimal(abs(nanos)))}"


def amount(value: int, currency: str | None) -> str:
    """A counter's figure: money when it has a currency, else a count."""
    return money(value, currency) if currency else number(value)


def moment(when: datetime) -> str:
    """In the viewer's time zone, which every page names once."""
    return date_format(localtime(when), "j M Y, H:i:s").removesuffix(":00")


def and_more(some: str, count: int) -> str:
    return _("%(some)s and %(count)s more") % {"some": some, "count": number(count)}


def labels(named: dict[str, str] | None) -> str:
    return "; ".join(f"{name}={value}" for name, value in sorted((named or {}).items()))


def some_of(names: Sequence[str], most: int = 10, between: str = ", ") -> str:
    some = between.join(names[:most])
    return some if len(names) <= most else and_more(some, len(names) - most)


def ago(when: datetime) -> str:
    return rough_duration(max(0, (now() - when) // timedelta(milliseconds=1)))


def from_now(when: datetime) -> str:
    """A near time by how far off it is, and a far one by the calendar."""
    ms = (when - now()) // timedelta(milliseconds=1)
    if ms < SECOND_MS:
        return _("now")
    return _("in %(wait)s") % {"wait": rough_duration(ms)} if ms < DAY_MS else moment(when)
