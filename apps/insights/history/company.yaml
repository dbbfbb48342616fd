tenants:
  - {id: simulated-claims, name: Claims (simulated)}
  - {id: simulated-research, name: Research (simulated)}
  - {id: simulated-support, name: Support (simulated)}
resources:
  - id: simulated-llm
    name: Language model (simulated)
    type: LLM
    capacity: {maxConcurrency: 2}
    cost: {currency: USD, perMillionInputTokens: "3.00", perMillionOutputTokens: "15.00"}
  - id: simulated-ocr
    name: Document reader (simulated)
    type: EXTERNAL_SERVICE
    capacity: {requestsPerHour: 150}
    cost: {currency: USD, perRequest: "0.04"}
  - id: simulated-search
    name: Search index (simulated)
    type: VECTOR_STORE
    capacity: {maxConcurrency: 8}
    cost: {currency: USD, perRequest: "0.002"}
capabilities:
  - id: simulated-answer
    name: Answer a question (simulated)
    resources: [{resourceId: simulated-llm, inputTokens: 4000, outputTokens: 600}, {resourceId: simulated-search}]
  - id: simulated-read
    name: Read a document (simulated)
    resources: [{resourceId: simulated-ocr}]
  - id: simulated-summarise
    name: Summarise a paper (simulated)
    resources: [{resourceId: simulated-llm, inputTokens: 20000, outputTokens: 1500}]
