# Research arrives at twice what the large model can finish. Without `reducedModes`, half of it misses its deadline
# or is refused. The nightly sync sends 20 records in each call.
durationMs: 120000
configuration:
  tenants: [{id: sales}]
  resources:
    - {id: large-model, type: LLM, capacity: {maxConcurrency: 10}}
    - {id: small-model, type: LLM, capacity: {maxConcurrency: 20}}
    - {id: crm, type: API, capacity: {maxConcurrency: 2, requestsPerSecond: 100}}
  capabilities:
    - id: research
      resources: [{resourceId: large-model}]
      reducedModes:
        - {id: draft, resources: [{resourceId: small-model}], minimum: "A draft, with its gaps marked"}
    - {id: sync, resources: [{resourceId: crm}], maxBatchSize: 20}
streams:
  - {id: research, tenant: sales, request: {capability: research}, lasts: {meanMs: 2000, shape: LOGNORMAL}, perSecond: 10, deadlineMs: 15000}
  - {id: sync, tenant: sales, request: {capability: sync, batchSize: 20}, lasts: {meanMs: 500}, count: 50}
