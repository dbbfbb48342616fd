# The model goes down under load, and comes back able to serve only half as many at once. The model can finish
# 10 jobs a second: 40 slots, 4 s each.
durationMs: 240000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}, {id: support}, {id: payroll}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 40, estimatedLatencyMs: 4000}, reservedForCritical: 1, adaptive: true, health: {openMs: 5000}}
streams:
  - id: campaign
    tenant: sales
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 15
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
incidents:
  - {resource: model, fromMs: 5000, untilMs: 20000, failureRate: 1}
  - {resource: model, fromMs: 20000, hiddenCapacity: 20}
