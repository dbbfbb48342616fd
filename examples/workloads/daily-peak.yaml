# Customers peak from 09:00 to 13:00 every day. From the fourth day, a batch arrives each day at 08:30 and is
# due by 08:00 on the next. It starts when the forecast proposes; without its `start` it would start at once.
durationMs: 633600000
configuration:
  tenants: [{id: customers}, {id: back-office}]
  resources:
    - {id: agents, type: AGENT, capacity: {maxConcurrency: 8}, queue: {maxWaitMs: 86400000}}
streams:
  - id: all-day
    tenant: customers
    request: {requirements: [{resourceId: agents}]}
    lasts: {meanMs: 120000, shape: LOGNORMAL}
    perSecond: 0.004
  - id: first-peaks
    tenant: customers
    request: {requirements: [{resourceId: agents}]}
    lasts: {meanMs: 120000, shape: LOGNORMAL}
    perSecond: 0.04
    fromMs: 32400000
    untilMs: 46800000
    everyMs: 86400000
    times: 3
  - id: batch
    tenant: back-office
    request: {requirements: [{resourceId: agents, estimatedDurationMs: 300000}], priority: BACKGROUND}
    lasts: {meanMs: 300000, shape: LOGNORMAL}
    count: 300
    fromMs: 289800000
    everyMs: 86400000
    deadlineMs: 84600000
    start: PROPOSED
  - id: peak
    tenant: customers
    request: {requirements: [{resourceId: agents}]}
    lasts: {meanMs: 120000, shape: LOGNORMAL}
    perSecond: 0.04
    fromMs: 291600000
    untilMs: 306000000
    everyMs: 86400000
