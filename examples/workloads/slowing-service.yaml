# The service takes 200 ms while at most 12 calls run, and longer in proportion beyond that. Nothing fails, and
# its owner has allowed 60. Without `adaptive`, it finishes no more and each call takes a second.
durationMs: 90000
measureFromMs: 30000
configuration:
  tenants: [{id: sales}]
  resources:
    - {id: crm, type: API, adaptive: true, capacity: {maxConcurrency: 60}}
streams:
  - id: campaign
    tenant: sales
    request: {requirements: [{resourceId: crm}]}
    lasts: {meanMs: 200, shape: LOGNORMAL}
    backlog: 80
incidents:
  - {resource: crm, slowsAbove: 12}
