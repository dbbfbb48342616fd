# Each of a few agents suddenly starts forty calls. The model can finish 10 jobs a second: 40 slots, 4 s each.
durationMs: 240000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}, {id: support}, {id: payroll}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 40, estimatedLatencyMs: 4000}, reservedForCritical: 1}
    - {id: agent, type: AGENT, capacity: {maxConcurrency: 100}}
streams:
  - id: agents
    tenant: sales
    request: {requirements: [{resourceId: agent}]}
    lasts: {meanMs: 20000, shape: LOGNORMAL}
    perSecond: 0.75
    deadlineMs: 40000
    children:
      count: 40
      request: {requirements: [{resourceId: model}]}
      lasts: {meanMs: 4000, shape: LOGNORMAL}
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
