"""The ids of admissions and plans."""

import os
import re

is_id = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch


def new_id(now: int) -> str:
    """A version 7 UUID: in order of time, which keeps the index small, and otherwise unguessable."""
    time, random = f"{now:012x}", os.urandom(9).hex()
    return f"{time[:8]}-{time[8:]}-7{random[:3]}-8{random[3:6]}-{random[6:]}"


def first_id_at(at: int) -> str:
    """Below every id made at that time or later. Ranges of ids spare an index on the time."""
    return f"{max(0, at):012x}".ljust(32, "0")


def time_in(id_: str) -> int:
    return int(id_[:8] + id_[9:13], 16)
