"""Numbers as people type them: `0,01`, `1.234,56`, `10 000`, `$12.40`.

`1.234` is a thousand times more in São Paulo than in New York. It is read only when the rest of the
sheet settles which is meant, and money is never read as the larger.
"""

import re
from collections.abc import Iterable

from django.utils.translation import gettext as _

from apps.kernel.problems import invalid

SYMBOLS = {"$": "USD", "US$": "USD", "R$": "BRL", "€": "EUR", "£": "GBP"}

_UNIT = r"(US\$|R\$|[$€£]|[A-Z]{3})?"
_AMOUNT = re.compile(rf"{_UNIT}\s?([0-9.,][0-9.,\s'’]*?)\s?{_UNIT}")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_EXACT_POWER = re.compile(r"[1-9][eE][+-]?[0-9]{1,2}")
_WRITTEN_WITH = {
    mark: re.compile(rf"(?=.*[0-9])([0-9]*|[1-9][0-9]{{0,2}}([{group}\s'’][0-9]{{3}})+)(?:[{mark}]([0-9]*))?")
    for mark, group in ((".", ","), (",", "."))
}
MAX_CHARACTERS = 40


def decimal_mark(cells: Iterable[str], usual: str) -> str:
    """The one that the unambiguous cells use; "" if they disagree."""
    used = {marks[0] for cell in cells if len(marks := _possible_marks(without_currency(cell)[0])) == 1}
    return usual if not used else used.pop() if len(used) == 1 else ""


def without_currency(cell: str) -> tuple[str, str | None]:
    """The number, and the currency that its symbol or code stands for."""
    amount = _AMOUNT.fullmatch(cell) if len(cell) <= MAX_CHARACTERS else None
    if amount is None or (amount[1] and amount[3]):
        return cell, None
    unit = amount[1] or amount[3]
    return amount[2], SYMBOLS.get(unit, unit)


def plain(number: str, mark: str, *, whole: bool) -> str:
    """With a decimal point and no grouping. `mark` is the sheet's, and `whole` says that it is a count."""
    if _EXACT_POWER.fullmatch(number):
        return number
    marks = _possible_marks(number)
    if not marks:
        raise invalid(
            None, _("'%s' is not a number. Type it in full, and not negative.") % number[:MAX_CHARACTERS]
        )
    if either := _EITHER_WAY.fullmatch(number):
        groups = whole and (mark not in ("", either[1]) or not (mark or number.endswith("000")))
        if not groups and (whole or mark != either[1]):
            readings = {"cell": number, "large": number.replace(either[1], ""), "small": f"{number}0"}
            raise invalid(
                None, _("'%(cell)s' can be read in two ways. Type %(large)s or %(small)s.") % readings
            )
        marks = [each for each in marks if (each != either[1]) == groups]
    parts = _WRITTEN_WITH[marks[0]].fullmatch(number)
    assert parts
    return f"{re.sub('[^0-9]', '', parts[1]) or 0}.{parts[3] or 0}"


def unambiguous(amount: str) -> str:
    """The same amount, written so that it reads one way only."""
    return f"{amount}0" if _EITHER_WAY.fullmatch(amount) else amount


def _possible_marks(number: str) -> list[str]:
    return [
        mark
        for mark, form in _WRITTEN_WITH.items()
        if len(number) <= MAX_CHARACTERS and form.fullmatch(number)
    ]
