# One resource at exactly its capacity, with widely varying durations. Try --load 0.5,1,2,5,10 --baseline.
durationMs: 120000
measureFromMs: 20000
configuration:
  tenants: [{id: sales}]
  resources:
    - {id: model, type: LLM, capacity: {maxConcurrency: 10}}
streams:
  - id: campaign
    tenant: sales
    request: {requirements: [{resourceId: model}]}
    lasts: {meanMs: 500, shape: EXPONENTIAL}
    perSecond: 20
    deadlineMs: 5000
