"""Paces a flood of refusals.

Callers that try again the moment they are refused would fill every pass of the event loop, and a turn takes
many passes.
"""

from time import monotonic

REFUSALS_A_SECOND = 1000
_AT_ONCE_SECONDS = 0.2
LONGEST_DELAY_SECONDS = 1


class Refusals:
    def __init__(self) -> None:
        self._sent_by = 0.0

    def delay_seconds(self) -> float:
        """For the next one."""
        now = monotonic()
        ahead = max(0, self._sent_by - now) + 1 / REFUSALS_A_SECOND
        ahead = min(ahead, _AT_ONCE_SECONDS + LONGEST_DELAY_SECONDS)
        self._sent_by = now + ahead
        return max(0, ahead - _AT_ONCE_SECONDS)
