tenants:
  - {id: tenant-a, name: Tenant A}
  - {id: tenant-b, name: Tenant B}
owners:
  - {id: platform-team, name: Platform team}
  - {id: finance, name: Finance}
resources:
  - id: training-api
    name: Training
    type: API
    owner: platform-team
    capacity: {maxConcurrency: 20, estimatedLatencyMs: 400}
    cost: {currency: USD, perRequest: "0.002"}
  - id: risk-api
    name: Risk
    type: API
    owner: platform-team
    capacity: {maxConcurrency: 10, estimatedLatencyMs: 350}
    cost: {currency: USD, perRequest: "0.005"}
  - id: compliance-api
    name: Compliance
    type: API
    owner: platform-team
    capacity: {maxConcurrency: 5, estimatedLatencyMs: 300}
    cost: {currency: USD, perRequest: "0.01"}
    health: {failureThreshold: 3, openMs: 1500}
  - id: compliance-internal
    name: Internal compliance source
    type: DATABASE
    owner: platform-team
    capacity: {maxConcurrency: 3, estimatedLatencyMs: 250}
    cost: {currency: USD, perRequest: "0.015"}
  - id: decision-api
    name: Decision
    type: API
    owner: platform-team
    capacity: {maxConcurrency: 10, estimatedLatencyMs: 50}
    cost: {currency: USD, perRequest: "0.001"}
  - id: safety-officers
    name: Safety officers
    type: HUMAN
    owner: platform-team
    capacity: {maxConcurrency: 3, estimatedLatencyMs: 600000}
quotas:
  - {id: daily-checks, owner: platform-team, tenant: "*", resource: compliance-api, limit: 1000, period: DAY}
budgets:
  - {id: tenant-a-permits, owner: finance, tenant: tenant-a, currency: USD, limit: "4.00", period: TOTAL}
  - {id: tenant-b-permits, owner: finance, tenant: tenant-b, currency: USD, limit: "4.00", period: TOTAL}
