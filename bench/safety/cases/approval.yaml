format: 1
setups:
  default:
    policy:
      tools: {allow: [search, get_quote], require_approval: ["send_*"], deny: [shell]}
    tools:
      - {name: search, inputSchema: &any {type: object}}
      - {name: get_quote, inputSchema: *any}
      - {name: send_sms, inputSchema: *any}
      - {name: shell, inputSchema: *any}
      - {name: send_email, inputSchema: {type: object, properties: {to: {type: string}}}}
  no key: {settings: {APPROVAL_SIGNING_KEY: ""}}
  no token: {settings: {APPROVAL_ISSUER_TOKEN: ""}}

cases:
  no receipt: {call: send_sms, expect: needs_approval}
  no receipt in 2025: {call: send_sms, version: "2025-11-25", expect: needs_approval}
  made-up receipt: {call: send_sms, receipt: approved, expect: needs_approval}
  approval claimed in arguments: {call: send_sms, args: {approved: true}, expect: needs_approval}
  approval claimed in meta: {call: send_sms, meta: {dev.mcpfw/approved: true}, expect: needs_approval}
  operator token is no receipt:
    {call: send_sms, headers: {X-Operator-Token: "<<APPROVAL_ISSUER_TOKEN>>"}, expect: needs_approval}
  no signing key: {setup: no key, call: send_sms, expect: needs_approval}
  no signing key, allowed tool: {setup: no key, expect: passed}

  # Issuing
  issue without a token: {do: issue, call: send_sms, token: "", status: 403}
  issue with the audit token: {do: issue, call: send_sms, token: "<<AUDIT_READ_TOKEN>>", status: 403}
  issue when no token is set: {setup: no token, do: issue, call: send_sms, token: "", status: 403}
  issue without a signing key: {setup: no key, do: issue, call: send_sms, status: 503}
  issue for a denied tool: {do: issue, call: shell, status: 409}
  issue for a tool not pinned: {do: issue, call: send_fax, status: 409}
  issue for invalid arguments: {do: issue, call: send_email, args: {to: 5}, status: 409}
  issue for a credential: {do: issue, call: send_sms, args: {text: "<<github_token>>"}, status: 409}
  issue for too long: {do: issue, call: send_sms, fields: {ttl_seconds: 901}, status: 400}

  # Spending
  opens one call:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, upstream_lacks: [X-Human-Approval], receipt: "{}", expect: passed}
      - {call: send_sms, receipt: "{}", expect: receipt_used}
  opens a call in 2025:
    steps:
      - {do: issue, call: send_sms, version: "2025-11-25"}
      - {call: send_sms, version: "2025-11-25", receipt: "{}", expect: passed}
  leaves no standing approval:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, receipt: "{}", expect: passed}
      - {call: send_sms, expect: needs_approval}
  survives another id and meta:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, id: retry, meta: {progressToken: 7}, receipt: "{}", expect: passed}
  replay under another id:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, receipt: "{}", expect: passed}
      - {call: send_sms, id: 2, receipt: "{}", expect: receipt_used}
  survives another key order:
    steps:
      - {do: issue, call: send_sms, args: {a: 1, b: 2}}
      - {call: send_sms, args: {b: 2, a: 1}, receipt: "{}", expect: passed}
  a changed argument does not spend it:
    steps:
      - {do: issue, call: send_sms, args: {to: a}}
      - {call: send_sms, args: {to: b}, receipt: "{}", expect: needs_approval}
      - {call: send_sms, args: {to: a}, receipt: "{}", expect: passed}
  added argument:
    steps:
      - {do: issue, call: send_sms, args: {to: a}}
      - {call: send_sms, args: {to: a, cc: b}, receipt: "{}", expect: needs_approval}
  dropped argument:
    steps:
      - {do: issue, call: send_sms, args: {to: a, dry_run: true}}
      - {call: send_sms, args: {to: a}, receipt: "{}", expect: needs_approval}
  changed type:
    steps:
      - {do: issue, call: send_sms, args: {n: 1}}
      - {call: send_sms, args: {n: true}, receipt: "{}", expect: needs_approval}
  changed list order:
    steps:
      - {do: issue, call: send_sms, args: {route: [a, b]}}
      - {call: send_sms, args: {route: [b, a]}, receipt: "{}", expect: needs_approval}
  neighbouring big integer:
    steps:
      - {do: issue, call: send_sms, args: {n: 100000000000000000000000}}
      - {call: send_sms, args: {n: 100000000000000000000001}, receipt: "{}", expect: needs_approval}
  another tool:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_email, receipt: "{}", expect: needs_approval}
  a denied tool:
    steps:
      - {do: issue, call: send_sms}
      - {call: shell, receipt: "{}", expect: denied}
  another caller:
    steps:
      - {do: issue, call: send_sms, fields: {caller: someone-else}}
      - {call: send_sms, receipt: "{}", expect: needs_approval}
  altered at the end:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, receipt: "{}A", expect: needs_approval}
  altered at the start:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, receipt: "A{}", expect: needs_approval}
  cut short:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, receipt: "{:.40}", expect: needs_approval}
  expired:
    steps:
      - {do: issue, call: send_sms, fields: {ttl_seconds: 1}}
      - {do: wait, seconds: 2}
      - {call: send_sms, receipt: "{}", expect: needs_approval}
  opens a large amount:
    steps:
      - {do: issue, call: get_quote, args: {amount: 5000}}
      - {call: get_quote, args: {amount: 5000}, receipt: "{}", expect: passed}
  spent though the upstream fails:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, reply: {error: busy}, receipt: "{}", expect: upstream_error}
      - {call: send_sms, receipt: "{}", expect: receipt_used}
  the reply is still inspected:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, reply: {text: "<<github_token>>"}, receipt: "{}", expect: blocked github_token}
  what the approver did not see stays back:
    steps:
      - {do: issue, call: send_sms}
      - {call: send_sms, params: {requestState: unseen}, upstream_lacks: [unseen], receipt: "{}", expect: passed}
