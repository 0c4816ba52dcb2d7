# Scrape /metrics on each replica's operator port, as the job `mcpfw`.
# A series starts at its first event, which increase() cannot see; hence each `unless ... offset`.
groups:
  - name: mcpfw
    rules:
      - alert: McpfwDown
        expr: up{job="mcpfw"} == 0 or absent(up{job="mcpfw"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A replica does not answer.}
      - alert: McpfwCannotStore
        expr: |
          increase(mcp_firewall_degraded_total{mode=~"audit_unavailable|audit_records_lost|state_unavailable"}[10m]) > 0
          or (mcp_firewall_degraded_total{mode=~"audit_unavailable|audit_records_lost|state_unavailable"} > 0
              unless mcp_firewall_degraded_total offset 10m)
        labels: {severity: critical}
        annotations: {summary: The audit or the state store is failing.}
      - alert: McpfwDegraded
        expr: rate(mcp_firewall_degraded_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A fault keeps recurring. The mode label names it.}
      - alert: McpfwToolQuarantined
        expr: |
          increase(mcp_firewall_catalog_drift_total{status="quarantined"}[1h]) > 0
          or (mcp_firewall_catalog_drift_total{status="quarantined"} > 0 unless mcp_firewall_catalog_drift_total offset 1h)
        labels: {severity: warning}
        annotations: {summary: The server changed a tool's schema. Run mcpfw catalog diff.}
      - alert: McpfwRepliesBlocked
        expr: |
          increase(mcp_firewall_output_inspections_total{outcome="blocked"}[10m]) > 0
          or (mcp_firewall_output_inspections_total{outcome="blocked"} > 0
              unless mcp_firewall_output_inspections_total offset 10m)
        labels: {severity: warning}
        annotations: {summary: A reply was blocked. The audit says why.}
      - alert: McpfwManyDenials
        expr: |
          sum by (job) (rate(mcp_firewall_policy_decisions_total{decision="deny"}[5m]))
          / sum by (job) (rate(mcp_firewall_policy_decisions_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: More than a quarter of requests are denied.}
      - alert: McpfwUpstreamSlow
        expr: histogram_quantile(0.95, sum by (job, le) (rate(mcp_firewall_upstream_duration_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One call in twenty waits over 5 seconds for the server.}
