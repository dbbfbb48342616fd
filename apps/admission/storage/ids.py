"""The ids of admissions and plans."""

import os
import re
from functools import lru_cache

is_id = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch


_MADE_AT_ONCE = 256
_random_parts: list[str] = []
os.register_at_fork(after_in_child=_random_parts.clear)


def new_id(now: int) -> str:
    """A version 7 UUID: in order of time, which keeps the index small, and otherwise unguessable."""
    while True:
        try:
            return _time_part(now) + _random_parts.pop()
        except IndexError:
            _random_parts.extend(_new_random_parts())


@lru_cache(maxsize=1)
def _time_part(now: int) -> str:
    return f"{now >> 16:08x}-{now & 0xFFFF:04x}-"


def _new_random_parts() -> list[str]:
    """Of every 24 random digits, 18 stay: `7xxx-8xxx-xxxxxxxxxxxx` and two spaces.

    They are handed out in order, so that the ids of one millisecond too go at the end of an index.
    """
    digits = bytearray(os.urandom(12 * _MADE_AT_ONCE).hex(), "ascii")
    for place, fixed in ((0, b"7"), (4, b"-"), (5, b"8"), (9, b"-"), (22, b" "), (23, b" ")):
        digits[place::24] = fixed * _MADE_AT_ONCE
    return sorted(digits.decode().split(), reverse=True)


def first_id_at(at: int) -> str:
    """Below every id made at that time or later. Ranges of ids spare an index on the time."""
    return f"{max(0, at):012x}".ljust(32, "0")


def time_in(id_: str) -> int:
    return int(id_[:8] + id_[9:13], 16)
