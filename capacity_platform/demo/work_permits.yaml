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
quotas:
  - {id: daily-checks, owner: platform-team, tenant: "*", unit: REQUESTS, limit: 1000, period: DAY}
budgets:
  - {id: permit-checks, owner: finance, tenant: "*", currency: USD, limit: "10.00", period: TOTAL}
