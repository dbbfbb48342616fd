"""The kernel says in English what is wrong with a value. This says the same in the reader's language."""

import re

from django.utils.translation import gettext, gettext_noop

_PHRASES = (
    gettext_noop("Expected one of %s."),
    gettext_noop("Expected letters, digits and . _ : @ -, starting with a letter or digit"),
    gettext_noop('Expected an id, or "*" for each'),
    gettext_noop("Expected text on one line, not empty"),
    gettext_noop('Expected an amount such as "12.40": not negative, at most 9 decimal places'),
    gettext_noop("Expected a three-letter currency code such as USD"),
    gettext_noop('Expected a time of day such as "09:00"'),
    gettext_noop("Expected a time zone such as America/Sao_Paulo"),
    gettext_noop("Expected a label's name: letters, digits and . _ -, starting with a letter or digit"),
    gettext_noop("Expected the id of a unit, such as pages"),
    gettext_noop("Expected a time with its zone, such as 2027-01-01T12:00:00Z."),
    gettext_noop("Expected rates such as `pagesPerMinute=600; imagesPerDay=1000`."),
    gettext_noop("(at most %s characters)"),
    gettext_noop(", in quotes."),
    gettext_noop("Unknown key `%s`."),
    gettext_noop("It belongs under `%s`."),
    gettext_noop("The nearest known key is `%s`."),
    gettext_noop("`%s` is required."),
    gettext_noop("Invalid RFC3339 encoded date."),
    gettext_noop("Expected `int` %s."),
    gettext_noop("Expected `float` %s."),
    gettext_noop("Expected `%s` of length %s."),
    gettext_noop("Expected `%s`, got `%s`."),
)
_PATTERNS = {each: re.compile(re.escape(each).replace("%s", "([^`]+)")) for each in _PHRASES}


def translated(detail: str) -> str:
    for phrase, pattern in _PATTERNS.items():
        if found := pattern.search(detail):
            detail = detail.replace(found[0], gettext(phrase) % found.groups())
    return detail
