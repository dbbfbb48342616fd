"""What a number format adds to a cell: the part of `R$ 5.000,00` or `100%` that is not stored."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from apps.configuration.sheets import numbers

_MOST_CHARACTERS = 255
# A currency with its locale, other brackets, quoted text, an escaped character, padding, or one code.
_PART = re.compile(
    r'\[\$(?P<money>[^\]-]*)[^\]]*\]|\[[^\]]*\]|"(?P<text>[^"]*)"|\\(?P<one>.)|[_*].|(?i:General)|(?P<code>.)'
)


class Amount(Decimal):
    """A number that is shown with a currency, or with a word that may be one, such as `kr`."""

    unit: str
    currency: str | None


def as_shown(number: Decimal, number_format: str) -> Decimal | str:
    """What is no plain number becomes the text that a CSV would hold, and so is read or refused like it."""
    codes, unit, is_money = _parts(number_format[:_MOST_CHARACTERS])
    if "%" in codes:
        return f"{number.scaleb(2):f}%"
    currency = numbers.without_currency(f"{unit}1")[1]
    if not currency and (is_money or unit == "%"):
        return f"{number:f}{unit}"
    is_scaled = codes.rstrip().endswith(",")  # The word is then the scale's, as in `5k`.
    if currency or (any(map(str.isalpha, unit)) and not is_scaled):
        amount = Amount(number)
        amount.unit, amount.currency = unit, currency
        return amount
    if re.fullmatch("00+", codes) and number == number.to_integral_value():
        return f"{number:0{len(codes)}.0f}"  # an id such as 007
    return number


@lru_cache(maxsize=200)
def _parts(number_format: str) -> tuple[str, str, bool]:
    """Of the section for positive numbers: its codes, the text beside the digits, and if that is money."""
    codes, unit, is_money = "", "", False
    for part in _PART.finditer(number_format):
        if (code := part["code"] or "") == ";":
            break
        if code in "0#?.,% ()+-/Ee":
            codes += code
        else:
            unit += code
        unit += part["money"] or part["text"] or part["one"] or ""
        is_money |= bool(part["money"])
    unit = "".join(unit.split())
    return codes, unit, is_money or any(unicodedata.category(each) == "Sc" for each in unit)
