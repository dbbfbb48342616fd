"""Why work is not running, with the decision that goes with it."""

REASONS = {
    "RESOURCE_SATURATED": (
        "QUEUE. Slots, a rate, a resource's daily or monthly limit, or a `CONCURRENCY` quota is full. It is "
        "DEFER if the wait would pass, or has passed, `maxWaitMs`."
    ),
    "QUOTA_HELD": (
        "QUEUE. There is room only if running work settles below its estimate, or the request has no "
        "estimate and such work's use is not known yet."
    ),
    "BUDGET_HELD": "QUEUE. The same, for a budget.",
    "RESOURCE_UNAVAILABLE": (
        "QUEUE. The resource is unavailable, and nothing can stand in. It is DEFER while it drains."
    ),
    "PAUSED": "QUEUE. Its tenant or agent is paused.",
    "AWAITING_REVIEWER": "QUEUE. It is a plan's review, and nobody has taken it.",
    "ON_ALTERNATIVE": "A plan's step has left its own route for an alternative.",
    "OFFERED": "QUEUE. Its turn has come, and its caller has yet to collect the grant.",
    "SCHEDULED": "QUEUE. It is kept until its `notBefore`.",
    "OUTSIDE_WINDOW": (
        "DEFER until a window of its priority or its class opens. It is QUEUE if the request can wait that "
        "long."
    ),
    "CAPACITY_RESERVED": "QUEUE. It would run into room that another tenant has reserved.",
    "QUOTA_EXCEEDED": "DEFER until the quota reopens, or REJECT if it never will.",
    "BUDGET_EXCEEDED": (
        "DEFER until the budget reopens, or REJECT if it never will. A parent's or a run's `maxCost` gives "
        "it too."
    ),
    "QUEUE_FULL": "The queue holds `maxDepth`. Its `overflowStrategy` gives the decision.",
    "LOAD_SHED": "DEFER. The resource is overloaded, and such work is being turned away.",
    "TOO_MANY_PLANS": "DEFER. The tenant has 1,000 plans under way.",
    "TOO_MANY_SCHEDULED": "DEFER. The tenant has 10,000 requests scheduled.",
    "RELIABILITY_TOO_LOW": "DEFER. Its resources have lately failed more often than it allows.",
    "DEADLINE_EXCEEDED": "REJECT. It could not finish in time. A waiter ends `EXPIRED`.",
    "OFFER_EXPIRED": "REJECT, as `EXPIRED`. Nobody collected the grant. It may be asked for again.",
    "EXCEEDS_CAPACITY": "REJECT. It is larger than a resource's whole limit, or than its `maxBatchSize`.",
    "MAX_COST_EXCEEDED": "REJECT. Its estimate is above its `maxCost`.",
    "RESERVATION_FAILED": "REJECT. It would wait for ever for slots that its own ancestors hold.",
    "FAN_OUT_EXCEEDED": "REJECT. Its family is too deep or too large.",
    "OUTCOME_UNKNOWN": "REJECT. The attempt that it retries is open, or may have run.",
    "ALREADY_COMPLETED": "REJECT. The attempt that it retries was completed.",
    "RETRY_BUDGET_EXCEEDED": "REJECT. Its attempts have used up their `retryBudget`.",
    "TRUST_TOO_LOW": "REJECT. No resource is trusted enough for it.",
    "STAND_IN_NOT_APPROVED": "REJECT. No resource that could serve it is approved for its capability.",
    "RESOURCE_RETIRED": "REJECT. Something that it needs was retired while it waited.",
    "SUPERSEDED": "REJECT, as `CANCELLED`. A later request replaced it.",
    "WITHDRAWN": "REJECT, as `CANCELLED`. Its plan took it back.",
}
