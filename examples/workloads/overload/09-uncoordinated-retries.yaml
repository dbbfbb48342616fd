# Refused callers ask again at once, until their deadline. The model can finish 10 jobs a second: 40 slots, 4
# s each.
durationMs: 90000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}, {id: support}, {id: payroll}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 40, estimatedLatencyMs: 4000}, reservedForCritical: 1}
streams:
  - id: campaign
    tenant: sales
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 14
    deadlineMs: 20000
    retries: AT_ONCE
    retryEveryMs: 250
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
