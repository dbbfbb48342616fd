# Every reviewer leaves for two minutes. Reviews are refused at the door, and none that was accepted is pushed
# out. The model can finish 10 jobs a second: 40 slots, 4 s each.
durationMs: 240000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}, {id: support}, {id: payroll}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 40, estimatedLatencyMs: 4000}, reservedForCritical: 1}
    - {id: reviewers, type: HUMAN, capacity: {maxConcurrency: 8, estimatedLatencyMs: 8000}, queue: {maxDepth: 30}}
streams:
  - id: reviews
    tenant: sales
    request: {requirements: [{resourceId: reviewers}]}
    lasts: {meanMs: 8000, shape: LOGNORMAL}
    perSecond: 1
    deadlineMs: 60000
  - id: campaign
    tenant: sales
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 4000, shape: LOGNORMAL}
    perSecond: 6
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
edits:
  - {atMs: 30000, resource: reviewers, maxConcurrency: 0}
  - {atMs: 150000, resource: reviewers, maxConcurrency: 8}
