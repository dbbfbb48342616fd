"""When a person is called. Quotas and budgets have their own `warnAtPercent`, and queues their policy."""

from typing import Annotated

from msgspec import Meta, Struct

from apps.kernel.model.values import HOUR_MS, MINUTE_MS, SECOND_MS, DurationMs, PositiveCount, PositiveMs

_Percent = Annotated[int, Meta(ge=1, le=100)]


class Alerts(
    Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True
):
    """When attention items open, close and escalate."""

    capacity_used_percent: _Percent = 90
    """Where a resource's daily or monthly limit counts as nearly full."""
    error_rate_percent: _Percent = 20
    """The share of recent calls that failed, timed out or were rate limited. The item lasts until it is under
    half of this."""
    queue_length: PositiveCount = 1000
    """The number of waiters on one resource."""
    wait_used_percent: _Percent = 50
    """The part of its longest wait that a waiter has used."""
    refusal_count: PositiveCount = 10
    """The number of one tenant's missed deadlines, or deadlocks, within `refusalWindowMs`."""
    refusal_window_ms: PositiveMs = 10 * MINUTE_MS
    """The time over which those are counted."""
    sustained_for_ms: DurationMs = 10 * SECOND_MS
    """How long errors or a queue must last to open a warning."""
    calm_for_ms: DurationMs = 10 * SECOND_MS
    """How long a resource's trouble must stay away to close its item."""
    escalate_critical_after_ms: PositiveMs = 15 * MINUTE_MS
    """How long a critical item may go unanswered."""
    escalate_others_after_ms: PositiveMs = 4 * HOUR_MS
    """How long any other item may go unanswered."""
