"""Every type of event: when it is written, and the keys of its `data`."""

_FAMILIES = {
    "RESOURCE_AVAILABLE RESOURCE_DEGRADED RESOURCE_SATURATED RESOURCE_UNAVAILABLE RESOURCE_RECOVERING": (
        "A resource's status changes. It has `resourceId`, `previous` and `cause` (itself or a dependency)."
    ),
    "CIRCUIT_OPENED CIRCUIT_CLOSED": (
        "A circuit moves. It has `resourceId`, `scope` (`RESOURCE`, `TENANT` or `USER`), `userId` and "
        "`cause`."
    ),
    "BAND_CHANGED": (
        "A resource's band changes. It has `resourceId`, `band`, `previous`, `queueDepth`, `policy`, `load` "
        "and `loadSign`."
    ),
    "QUEUE_THRESHOLD_EXCEEDED": (
        "A queue takes its resource out of `NORMAL`, or overflows under `ESCALATE`. It has `resourceId` and "
        "`queueDepth`."
    ),
    "QUOTA_WARNING BUDGET_WARNING": (
        "A counter passes one of its `warnAtPercent`, once for each period and threshold. It has `quotaId` "
        "or `budgetId`, `selectors`, `percent`, `limit`, `consumed`, `currency` and `resetsAt`."
    ),
    "QUOTA_EXCEEDED BUDGET_EXCEEDED": (
        "A counter is used up, or first refuses work, once a period. It has the same keys as a warning."
    ),
    "CONTROL_CHANGED": (
        "A resource, tenant or agent is paused, resumed or given another order. It has `action` and the "
        "order."
    ),
    "CLOCK_STEPPED_BACK": "The database's clock went back, and open timers were moved. It has `byMs`.",
    "OBJECT_SET_ASIDE": "Something stored is at fault, and was set aside. It has `kind` and `id`.",
    "CONFIGURATION_CHANGED": (
        "A change is applied: one for each object. It has `changeId`, `action` and `configurationVersion`."
    ),
    "CHANGE_PROPOSED CHANGE_APPROVED CHANGE_REJECTED CHANGE_WITHDRAWN": (
        "A change that needs approval moves: one for each object, with the keys of an applied change."
    ),
    "RAISE_REQUESTED RAISE_ANSWERED": (
        "A tenant asks for more, or is answered. It has the request and its `status`."
    ),
    "PROACTIVE_REPLAN": (
        "Demand will reach 95% within an hour. It has `resourceId`, `percent`, `inMs` and `fullAt`."
    ),
    "PROACTIVE_CAPACITY_WARNING": (
        "A forecast finds a shortage. For a resource it has `resourceId`, `startsAt`, `lengthMs`, "
        "`expectedRequests`, `servedRequests`, `shortRequests` and `recommended`. For a counter it has "
        "`budgetId` or `quotaId`, `selectors`, `limit`, `consumed`, `expectedAmount`, `exhaustedAt`, "
        "`untilAt` and `isShared`."
    ),
    "SCALE_RECOMMENDATION": "It comes with a resource's `PROACTIVE_CAPACITY_WARNING`, and has the same keys.",
    "PLAN_STARTED PLAN_REFUSED": (
        "A plan is accepted, with `items` and `candidate`, or is deferred or rejected, with `reason`. Every "
        "event of a plan has `planId` and `state`."
    ),
    "PLAN_SCHEDULED PLAN_RUNNING PLAN_DEGRADED PLAN_WAITING_RESOURCE PLAN_PAUSED PLAN_COMPLETED PLAN_FAILED"
    " PLAN_CANCELLED": "A plan's state changes. It has `previous`, `reason`, `stepId` and `resourceId`.",
    "PLAN_REPLANNED": "A step moves to another route. It has `stepId` and `cause` (`RESOURCE` or `PLANNER`).",
    "PLAN_REVIEW_REOPENED": "An approval is asked for again. It has `stepId`, `itemId` and `reason`.",
    "PLAN_DEADLINE_AT_RISK PLAN_ON_TRACK": (
        "A plan's estimate passes its deadline, or comes back. It has `deadline`, `estimatedCompletionAt` "
        "and `resourceId` (the bottleneck)."
    ),
    "ATTENTION_OPENED ATTENTION_WORSENED ATTENTION_EASED ATTENTION_RECURRED ATTENTION_REOPENED"
    " ATTENTION_ESCALATED ATTENTION_ACKNOWLEDGED ATTENTION_ASSIGNED ATTENTION_SNOOZED ATTENTION_RESOLVED": (
        "An attention item moves. It has `itemId`, `kind`, `severity`, `status`, `title`, `resourceId` and "
        "`owner`."
    ),
}
EVENT_TYPES = {name: meaning for names, meaning in _FAMILIES.items() for name in names.split()}
