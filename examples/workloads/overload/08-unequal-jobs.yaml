# One tenant's jobs take ten times as long as the other's. The model can finish 10 jobs a second: 40 slots, 4
# s each.
durationMs: 300000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}, {id: support}, {id: payroll}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 40, estimatedLatencyMs: 4000}, reservedForCritical: 1}
streams:
  - id: reports
    tenant: sales
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 20000, shape: LOGNORMAL}
    perSecond: 2
    deadlineMs: 120000
  - id: support
    tenant: support
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 2000, shape: LOGNORMAL}
    perSecond: 20
    deadlineMs: 30000
  - id: payroll
    tenant: payroll
    request: {requirements: [{resourceId: model}], priority: CRITICAL}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 0.05
    deadlineMs: 60000
