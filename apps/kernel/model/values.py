"""The scalar types that configuration and requests share, each with its bounds."""

import re
from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
NEVER = 2**62
"""A time after every other, and an amount above every limit."""

LAST_TIME = 253_370_764_800_000
"""The start of the year 9999: the last time that can safely be written as a date."""

MAX_COUNT = 10**15
MOST_LABELS = 16
_LONGEST_LABEL = 63
MOST_UNITS = 50
LABEL_PREFIX = "label."
"""Before a label's name, where it stands among other names: `label.project`."""


def _matching(pattern: str, description: str, max_length: int) -> Meta:
    # Python's `$` also matches before a final newline; JSON Schema's does not, and has no `\Z`.
    return Meta(
        pattern=rf"^{pattern}\Z",
        max_length=max_length,
        description=description,
        extra_json_schema={"pattern": f"^{pattern}$"},
    )


ID = _matching(
    "[A-Za-z0-9][A-Za-z0-9._:@-]*", "letters, digits and . _ : @ -, starting with a letter or digit", 100
)
ID_OR_EACH = _matching(r"(\*|[A-Za-z0-9][A-Za-z0-9._:@-]*)", 'an id, or "*" for each', 100)
TEXT = _matching(r"[^\x00-\x1f\x7f]+", "text on one line, not empty", 255)
MONEY = _matching(
    r"[0-9]{1,15}(\.[0-9]{1,9})?", 'an amount such as "12.40": not negative, at most 9 decimal places', 25
)
CURRENCY = _matching("[A-Z]{3}", "a three-letter currency code such as USD", 3)
CLOCK_TIME = _matching("(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)", 'a time of day such as "09:00"', 5)
ZONE = _matching("[A-Za-z][A-Za-z0-9/_+-]*", "a time zone such as America/Sao_Paulo", 64)
LABEL_NAME = _matching(
    "[A-Za-z0-9][A-Za-z0-9._-]*",
    "a label's name: letters, digits and . _ -, starting with a letter or digit",
    _LONGEST_LABEL,
)
UNIT = _matching("(?:[A-Za-z0-9][A-Za-z0-9._:@-]*)", "the id of a unit, such as pages", 100)

MEANINGS = {
    meta.pattern: meta.description
    for meta in (ID, ID_OR_EACH, TEXT, MONEY, CURRENCY, CLOCK_TIME, ZONE, UNIT, LABEL_NAME)
}
"""What each pattern asks for, in words, for error messages."""

Id = Annotated[str, ID]
IdOrEach = Annotated[str, ID_OR_EACH]
Text = Annotated[str, TEXT]
Money = Annotated[str, MONEY]
Currency = Annotated[str, CURRENCY]
ClockTime = Annotated[str, CLOCK_TIME]
Zone = Annotated[str, ZONE]
LabelName = Annotated[str, LABEL_NAME]
Labels = Annotated[dict[LabelName, Text], Meta(max_length=MOST_LABELS)]
Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
UnitId = Annotated[str, UNIT]
StatedAmounts = Annotated[dict[UnitId, Count], Meta(max_length=MOST_UNITS)]
UnitPrices = Annotated[dict[UnitId, Money], Meta(max_length=MOST_UNITS)]
PositiveCount = Annotated[int, Meta(ge=1, le=MAX_COUNT)]
DayOfMonth = Annotated[int, Meta(ge=1, le=31)]
DurationMs = Annotated[int, Meta(ge=0, le=366 * DAY_MS)]
PositiveMs = Annotated[int, Meta(ge=1, le=366 * DAY_MS)]
LeaseMs = Annotated[int, Meta(ge=100, le=30 * DAY_MS)]
WaitMs = Annotated[int, Meta(ge=0, le=MINUTE_MS)]
NotBefore = Annotated[
    Annotated[datetime, Meta(tz=True)] | None,
    Meta(description="It is kept until then, holding nothing. At most a year ahead."),
]

Priority: TypeAlias = Literal["CRITICAL", "HIGH", "NORMAL", "LOW", "BACKGROUND"]
RANK: dict[Priority, int] = {"CRITICAL": 0, "HIGH": 1, "NORMAL": 2, "LOW": 3, "BACKGROUND": 4}
"""A lower rank goes first."""

Degree: TypeAlias = Literal["LOW", "MEDIUM", "HIGH"]
"""Of trust, or of risk."""
DEGREE: dict[Degree | None, int] = {None: 0, "LOW": 1, "MEDIUM": 2, "HIGH": 3}
LeastTrust = Annotated[
    Degree | None, Meta(description="Only resources whose `trust` is at least this may serve the work.")
]
LeastReliability = Annotated[
    Annotated[float, Meta(gt=0, le=100)] | None,
    Meta(description="The least share of a resource's recent calls that neither failed nor timed out."),
]


def is_label(name: str) -> bool:
    """Whether it names a label among other selectors, as `label.project` does."""
    label = name.removeprefix(LABEL_PREFIX)
    return label != name and len(label) <= _LONGEST_LABEL and bool(re.match(str(LABEL_NAME.pattern), label))
