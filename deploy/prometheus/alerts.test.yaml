# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a first fault fires, and clears when no other follows
    interval: 1m
    input_series:
      - {series: 'up{job="mcpfw"}', values: 1x90}
      - {series: 'mcp_firewall_degraded_total{mode="audit_unavailable"}', values: _x5 1x85}
      - {series: 'mcp_firewall_catalog_drift_total{status="quarantined"}', values: _x5 1x85}
      - {series: 'mcp_firewall_output_inspections_total{outcome="blocked"}', values: _x5 1x85}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 4m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="McpfwCannotStore"}', value: 1}
          - {labels: '{alertname="McpfwToolQuarantined"}', value: 1}
          - {labels: '{alertname="McpfwRepliesBlocked"}', value: 1}
      - {expr: count(ALERTS), eval_time: 80m, exp_samples: []}
  - name: lasting trouble fires
    interval: 1m
    input_series:
      - {series: 'up{job="mcpfw"}', values: 0x20}
      - {series: 'mcp_firewall_degraded_total{mode="upstream_failed"}', values: 0+5x20}
      - {series: 'mcp_firewall_policy_decisions_total{decision="deny"}', values: 0+5x20}
      - {series: 'mcp_firewall_policy_decisions_total{decision="allow"}', values: 0+5x20}
      - {series: 'mcp_firewall_upstream_duration_seconds_bucket{le="10"}', values: 0+1x20}
      - {series: 'mcp_firewall_upstream_duration_seconds_bucket{le="+Inf"}', values: 0+5x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="McpfwDown"}', value: 1}
          - {labels: '{alertname="McpfwDegraded"}', value: 1}
          - {labels: '{alertname="McpfwManyDenials"}', value: 1}
          - {labels: '{alertname="McpfwUpstreamSlow"}', value: 1}
