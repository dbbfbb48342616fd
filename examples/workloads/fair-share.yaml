# Three tenants with weights 2, 1 and 1 keep one API busy.
# One labels everything CRITICAL, and one runs long jobs.
durationMs: 120000
configuration:
  tenants: [{id: acme, weight: 2}, {id: globex}, {id: initech}]
  resources:
    - {id: compliance-api, type: API, capacity: {maxConcurrency: 10}}
streams:
  - id: ordinary
    tenant: acme
    request: {requirements: [{resourceId: compliance-api}]}
    lasts: {meanMs: 200, shape: LOGNORMAL}
    backlog: 200
  - id: all-critical
    tenant: globex
    request: {requirements: [{resourceId: compliance-api}], priority: CRITICAL}
    lasts: {meanMs: 200, shape: LOGNORMAL}
    backlog: 200
  - id: long-jobs
    tenant: initech
    request: {requirements: [{resourceId: compliance-api}]}
    lasts: {meanMs: 2000, shape: LOGNORMAL}
    backlog: 100
