# One tenant keeps every worker busy with long jobs. Another has reserved four for a launch at 01:00.
# Its nightly work is sent at midnight, and is kept for the window that opens at 03:00.
durationMs: 21600000
configuration:
  tenants: [{id: acme}, {id: globex}]
  windows: [{priority: BACKGROUND, from: "03:00", to: "06:00"}]
  resources:
    - {id: workers, type: WORKER, capacity: {maxConcurrency: 8}, queue: {maxWaitMs: 14400000}}
reservations:
  - {tenant: acme, resource: workers, fromMs: 3600000, untilMs: 5400000, capacity: {maxConcurrency: 4}}
streams:
  - id: long-jobs
    tenant: globex
    request: {requirements: [{resourceId: workers, estimatedDurationMs: 1300000}]}
    lasts: {meanMs: 1300000}
    backlog: 12
  - id: nightly
    tenant: acme
    request: {requirements: [{resourceId: workers}], priority: BACKGROUND}
    lasts: {meanMs: 60000}
    count: 20
  - id: launch
    tenant: acme
    request: {requirements: [{resourceId: workers}]}
    lasts: {meanMs: 600000}
    count: 4
    start: 3600000
