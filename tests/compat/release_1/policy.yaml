version: "1"
default_decision: deny
tools:
  allow: [search, "read_*", "get_*", changing]
  require_approval: ["send_*", "delete_*"]
  deny: [shell]
rules:
  - id: mail-stays-inside
    tools: [send_email]
    when: '!args.to.endsWith("@example.com")'
    decision: deny
    message: Write to colleagues only
  - {id: reports-for-staff, tools: [get_report], when: '!("staff" in caller.groups)', decision: deny}
resources: {deny: ["note://private/*"]}
rate_limits: [{tools: [search], per_minute: 1000}]
argument_constraints:
  max_numeric: {limit: 100}
injection_signals:
  patterns: ['purple\s+monkey']
output:
  injection: fence
  limits: [{tools: [read_file], max_bytes: 2000}]
exemptions: [{tools: [get_report], signals: [github_token]}]
filters:
  - {name: house-rules, timeout_ms: 30000, options: {word: forbidden}}
  - {name: house-masks, timeout_ms: 30000}
