rule_files: [../../monitoring/alerts.yaml]
tests:
  - name: Healthy full use raises nothing; a failing resource and a full budget raise one alert each
    interval: 1m
    input_series:
      - {series: 'capacity_up{instance="a"}', values: 1x30}
      - {series: 'capacity_resource_utilization_ratio{instance="a",resource="busy"}', values: 1x30}
      - {series: 'capacity_resource_drain_seconds{instance="a",resource="busy"}', values: 2x30}
      - {series: 'capacity_resource_finished_total{instance="a",resource="llm"}', values: 0+100x30}
      - {series: 'capacity_resource_errors_total{instance="a",resource="llm"}', values: 0+15x30}
      - {series: 'capacity_resource_timeouts_total{instance="a",resource="llm"}', values: 0+5x30}
      - {series: 'capacity_budget_utilization_ratio{instance="a",budget="cap",tenant="acme"}', values: 0.85x30}
      - {series: 'capacity_budget_utilization_ratio{instance="b",budget="cap",tenant="acme"}', values: 0.85x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="CapacityResourceFailing"}', value: 1}
          - {labels: '{alertname="CapacityBudgetNearlyUsed"}', value: 1}
