"""What opens each kind of attention item, its severity, what it is one of, and its remedies."""

ITEM_KINDS = {
    "BUDGET_WARNING": (
        "A warning, for each budget and tenant. Spend passes one of its `warnAtPercent`, or it refuses work "
        "with half or less left. Raise it, or top up a prepaid one."
    ),
    "QUOTA_WARNING": "The same, for a quota.",
    "CAPACITY_WARNING": (
        "A warning, for each limit. A resource's daily or monthly limit passes `capacityUsedPercent`. Raise "
        "it, or fail over."
    ),
    "BUDGET_EXCEEDED": (
        "The warning's item becomes this when the limit is used up, or refuses work with a tenth or less "
        "left. It is critical, unless the limit is only observed or is by the minute."
    ),
    "QUOTA_EXCEEDED": "The same, for a quota.",
    "CAPACITY_EXCEEDED": "The same, for a resource's daily or monthly limit.",
    "RESOURCE_UNAVAILABLE": (
        "Critical, for each resource, or for the one tenant whose calls fail. Its circuit is open, or its "
        "heartbeats stop or say so. If someone stops a failing resource, the item lasts as a warning until "
        "that order ends. Fail over, pause, close the circuit or resume."
    ),
    "RESOURCE_DEGRADED": (
        "A warning, for each resource. Its error rate passes `errorRatePercent` with at least five recent "
        "failures, or its heartbeat says so. Fail over, or pause."
    ),
    "QUEUE_THRESHOLD_EXCEEDED": (
        "A warning, for each resource. Its queue reaches `queueLength`, or its band leaves `NORMAL`. It is "
        "critical in `PROTECTION`, and on overflow under `ESCALATE`. Raise, fail over or resume."
    ),
    "RESOURCE_SATURATED": (
        "A warning, for each resource. It is full or paused, and work has waited `waitUsedPercent` of its "
        "`maxWaitMs`. Raise, fail over or resume."
    ),
    "DEADLINE_EXCEEDED": (
        "A warning, for each tenant that has `refusalCount` such refusals within `refusalWindowMs`."
    ),
    "RESERVATION_FAILED": "The same, for deadlocks.",
    "OUTCOME_UNKNOWN": (
        "A warning, for each tenant whose work ended `UNKNOWN` or `LEASE_EXPIRED`. Reconcile each."
    ),
    "CHARGE_UNCONFIRMED": (
        "A warning, for the platform. A tenant reported or booked far beyond its grant. Confirm the charge, "
        "or correct it."
    ),
    "PLAN_DEADLINE_FORECAST": (
        "A warning, for each plan that is expected to finish late. Raise its bottleneck, or cancel it."
    ),
    "BUDGET_FORECAST": (
        "One of the 2,000 fullest counters will run out early, by a check every half hour. Accept the "
        "recommended edit."
    ),
    "QUOTA_FORECAST": "The same, for a quota.",
    "PROACTIVE_CAPACITY_WARNING": (
        "A resource's expected demand passes a limit by over 10%, and by more than its doubt, by a check "
        "every half hour. Accept the recommended edit."
    ),
    "PROACTIVE_REPLAN": "A resource's demand will reach 95% within an hour, by a check every minute.",
    "APPROVAL_PENDING": "A change waits for a second person. Approve or decline it.",
    "RAISE_REQUESTED": "A tenant's request for more waits for an answer. Approve or decline it.",
    "WEBHOOK_GONE": (
        "A warning that lasts three days. A webhook answered 410 and was switched off. Edit it, or switch "
        "it on."
    ),
    "DELIVERY_FAILING": (
        "A warning. Eight deliveries in a row to a webhook or channel have failed, which takes about 3 "
        "minutes. Edit it, or replay."
    ),
    "OBJECT_SET_ASIDE": (
        "Something stored is at fault, and was set aside. It is critical, or a warning if it was mended, "
        "and closes after 30 days."
    ),
    "DISK_NEARLY_FULL": "The embedded database's disk has under 5 GiB free. Under 1 GiB it is critical.",
    "ROLLUPS_STALLED": (
        "A warning. A record has waited 10 minutes to be added to the reports, by a check every 5 minutes. "
        "Run `capacity doctor`."
    ),
    "RETENTION_STALLED": (
        "A warning. A record is two days past the retention or the detail's term. Run `capacity doctor`."
    ),
    "CLOCK_STEPPED_BACK": "A warning that closes after a day. The database's clock went back.",
}
