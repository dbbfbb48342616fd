# Payments, searches and a batch share three providers. The cheapest is unrated, and the next fails for a
# while. Payments use only trusted, reliable ones. The batch calls itself CRITICAL, and gains nothing by it.
durationMs: 60000
configuration:
  tenants: [{id: acme}]
  resources:
    - {id: bargain, type: API, capacity: {maxConcurrency: 4}, cost: {perRequest: "0.001"}}
    - {id: usual, type: API, trust: HIGH, capacity: {maxConcurrency: 4}, cost: {perRequest: "0.003"}}
    - {id: premium, type: API, trust: HIGH, capacity: {maxConcurrency: 4}, cost: {perRequest: "0.01"}}
  pools:
    - {id: providers, resources: [bargain, usual, premium], strategy: LOWEST_COST}
  workClasses:
    - id: irreversible
      rules: [{tenant: acme, labels: {reversible: "no"}}]
      priority: CRITICAL
      protected: true
      risk: HIGH
      defaultDeadlineMs: 3000
      minTrust: HIGH
      minReliabilityPercent: 95
    - {id: batch, rules: [{tenant: acme, agent: importer}], priority: BACKGROUND}
incidents:
  - {resource: usual, fromMs: 20000, untilMs: 40000, failureRate: 0.3}
streams:
  - id: payments
    tenant: acme
    request: {requirements: [{poolId: providers}], labels: {reversible: "no"}}
    lasts: {meanMs: 400, shape: UNIFORM}
    perSecond: 3
  - id: searches
    tenant: acme
    request: {requirements: [{resourceType: API}]}
    lasts: {meanMs: 400, shape: UNIFORM}
    perSecond: 5
  - id: batch
    tenant: acme
    request: {requirements: [{poolId: providers}], agentId: importer, priority: CRITICAL}
    lasts: {meanMs: 400, shape: UNIFORM}
    backlog: 100
