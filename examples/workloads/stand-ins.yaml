# Extraction and chat both outgrow the large model, and spill over to its stand-ins. Only the medium model has been
# tested for extraction. The small one fails for a while, and chat keeps off it whenever it is degraded.
durationMs: 60000
configuration:
  tenants: [{id: acme}]
  resources:
    - {id: large-model, type: LLM, capacity: {maxConcurrency: 2}, fallback: {pool: stand-ins, when: SATURATED}}
    - {id: medium-model, type: LLM, capacity: {maxConcurrency: 6}, cost: {perRequest: "0.01"}}
    - {id: small-model, type: LLM, capacity: {maxConcurrency: 10}, cost: {perRequest: "0.001"}}
  pools:
    - {id: stand-ins, resources: [small-model, medium-model], strategy: LOWEST_COST, healthPolicy: HEALTHY_ONLY}
  capabilities:
    - {id: extract, resources: [{resourceId: large-model}], approvedStandIns: [medium-model]}
    - {id: chat, resources: [{resourceId: large-model}]}
incidents:
  - {resource: small-model, fromMs: 20000, untilMs: 40000, failureRate: 0.4}
streams:
  - {id: extract, tenant: acme, request: {capability: extract}, lasts: {meanMs: 800, shape: UNIFORM}, perSecond: 4}
  - {id: chat, tenant: acme, request: {capability: chat}, lasts: {meanMs: 800, shape: UNIFORM}, perSecond: 5}
