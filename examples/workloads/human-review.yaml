# A thousand reviews, for people who do a hundred on a working day.
durationMs: 1296000000   # 15 days, from a Monday
configuration:
  tenants: [{id: acme}]
  resources:
    - id: safety-reviewers
      type: HUMAN
      capacity: {dailyLimit: 100, maxConcurrency: 4, estimatedLatencyMs: 900000}
      workingHours: {days: [MON, TUE, WED, THU, FRI], from: "09:00", to: "17:00"}
streams:
  - id: permits
    tenant: acme
    request: {requirements: [{resourceId: safety-reviewers}]}
    lasts: {meanMs: 900000, shape: UNIFORM}
    count: 1000
