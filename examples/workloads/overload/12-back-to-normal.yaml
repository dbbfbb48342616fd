# Work with no deadline floods the queue and is deferred; its callers return when told, spread out, as the
# bands ease. The model can finish 10 jobs a second: 40 slots, 4 s each.
durationMs: 420000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}, {id: support}, {id: payroll}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 40, estimatedLatencyMs: 4000}, reservedForCritical: 1, queue: {maxDepth: 400}}
streams:
  - id: flood
    tenant: sales
    request: {requirements: [{resourceId: model}], priority: LOW}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 50
    untilMs: 30000
    retries: WHEN_TOLD
  - id: steady
    tenant: sales
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 3
    deadlineMs: 30000
  - id: support
    tenant: support
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 1
    deadlineMs: 30000
  - id: payroll
    tenant: payroll
    request: {requirements: [{resourceId: model}], priority: CRITICAL}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 0.05
    deadlineMs: 60000
