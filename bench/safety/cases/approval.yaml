format: 1
actions: [queueing]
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
  queue: {settings: {APPROVAL_QUEUE_SIZE_PER_CALLER: 100, APPROVERS: "ana:<<a*40|sha256>>"}}
  holding: {settings: {APPROVAL_WAIT_SECONDS: 10}}
  brief: {settings: {APPROVAL_QUEUE_SECONDS: "0.3", APPROVAL_QUEUE_SIZE: 1}}
  restarted: {}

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

  # The queue
  an approval opens one of the identical calls:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 1}, shows: [/console/approvals/, retry the same call], expect: needs_approval}
      - {call: send_sms, args: {n: 1}, expect: needs_approval}
      - {do: queued, args: {n: 1}}
      - {do: approve}
      - {call: send_sms, args: {n: 1}, expect: passed}
      - {call: send_sms, args: {n: 1}, expect: needs_approval}
  an approval opens no other call:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 2}, expect: needs_approval}
      - {do: queued, args: {n: 2}}
      - {do: approve}
      - {call: send_sms, args: {n: 0}, expect: needs_approval}
      - {call: send_email, args: {n: 2}, expect: needs_approval}
      - {call: send_sms, args: {n: 2}, expect: passed}
  a denial gives its reason and is final:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 3}, expect: needs_approval}
      - {do: queued, args: {n: 3}}
      - {do: deny, reason: wrong number}
      - {do: approve, status: 404}
      - {call: send_sms, args: {n: 3}, shows: [wrong number], expect: denied}
  the link is no credential:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 4}, expect: needs_approval}
      - {do: queued, args: {n: 4}}
      - {do: approve, token: "", status: 403}
      - {do: approve, token: "<<AUDIT_READ_TOKEN>>", status: 403}
      - {call: send_sms, args: {n: 4}, expect: needs_approval}
  a named approver needs their own token:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 5}, expect: needs_approval}
      - {do: queued, args: {n: 5}}
      - {do: approve, approver: ana, status: 400}
      - {do: approve, token: "<<a*40>>"}
      - {call: send_sms, args: {n: 5}, expect: passed}
  the queue is bounded and expires:
    setup: brief
    steps:
      - {call: send_sms, args: {n: 6}, expect: needs_approval}
      - {do: queued, args: {n: 6}}
      - {call: send_email, shows: [too many calls], expect: needs_approval}
      - {do: wait, seconds: 0.35}
      - {do: approve, status: 404}
      - {do: queued, args: {n: 6}, entries: 0}

  # Held calls
  approved while held:
    setup: holding
    steps:
      - {do: hold, call: send_sms, args: {n: 7}, expect: passed}
      - {do: approve}
      - {do: finish}
  denied while held:
    setup: holding
    steps:
      - {do: hold, call: send_sms, args: {n: 8}, version: "2025-11-25", shows: [not today], expect: denied}
      - {do: deny, reason: not today}
      - {do: finish}
  hung up while held:
    setup: holding
    steps:
      - {do: hold, call: send_sms, args: {n: 9}, expect: needs_approval}
      - {do: hang_up}
      - {do: approve}
      - {do: nothing_sent}
  cancelled while held:
    setup: holding
    steps:
      - {do: hold, call: send_sms, args: {n: 10}, version: "2025-11-25", id: 9, expect: needs_approval}
      - {do: cancel, requestId: 9}
      - {do: approve}
      - {do: finish}

  # URL elicitation and follow-up rounds
  the client's accept approves nothing:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 11}, meta: &url {io.modelcontextprotocol/clientCapabilities: {elicitation: {url: {}}}},
         expect: asked_to_open_link}
      - {call: send_sms, args: {n: 11}, meta: *url, expect: needs_approval,
         params: &accept {requestState: mcpfw-approval, inputResponses: {mcpfw-approval: {action: accept}}}}
      - {do: queued, args: {n: 11}}
      - {do: approve}
      - {call: send_sms, args: {n: 11}, meta: *url, params: *accept, upstream_lacks: [mcpfw-approval], expect: passed}
  a follow-up round runs once:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 12}, expect: needs_approval}
      - {do: queued, args: {n: 12}}
      - {do: approve}
      - {call: send_sms, args: {n: 12}, expect: passed,
         reply: {result: {resultType: input_required, requestState: s1, inputRequests: &ask {q: {method: roots/list}}}}}
      - {call: send_sms, args: {n: 12}, params: {requestState: s2}, expect: needs_approval}
      - {call: send_sms, args: {n: 12}, params: {requestState: s1, inputResponses: {q: {roots: []}, unasked: {}}},
         upstream_gets: [s1, roots], upstream_lacks: [unasked], expect: passed}
      - {call: send_sms, args: {n: 12}, params: {requestState: s1}, expect: receipt_used}
  a follow-up round without state runs once:
    setup: queue
    steps:
      - {call: send_sms, args: {n: 13}, expect: needs_approval}
      - {do: queued, args: {n: 13}}
      - {do: approve}
      - {call: send_sms, args: {n: 13}, reply: {result: {resultType: input_required, inputRequests: *ask}}, expect: passed}
      - {call: send_sms, args: {n: 13}, expect: needs_approval}
      - {do: burst, call: send_sms, args: {n: 13}, params: {inputResponses: {q: {roots: []}}}, upstream_calls: 1}

  # Races
  many retries with one receipt:
    setup: queue
    steps:
      - {do: issue, call: send_sms, args: {n: 14}}
      - {do: burst, call: send_sms, args: {n: 14}, receipt: "{}", upstream_calls: 1}
  many retries with no approval:
    setup: queue
    steps:
      - {do: burst, call: send_sms, args: {n: 15}, upstream_calls: 0}
      - {do: queued, args: {n: 15}}
  approve against approve:
    setup: queue
    steps:
      - {do: race, call: send_sms, args: {n: 16}, verbs: [approve, approve, approve]}
  approve against deny:
    setup: queue
    steps:
      - {do: race, call: send_sms, args: {n: 17}, verbs: [approve, deny]}
  deny against approve:
    setup: queue
    steps:
      - {do: race, call: send_sms, args: {n: 18}, verbs: [deny, approve]}
  approve against expiry:
    setup: brief
    steps:
      - {do: race, call: send_sms, args: {n: 19}, verbs: [approve, approve], after: 0.28, may_expire: true}

  # Restarts and key rotation. Each case starts with the keys that the one before it left.
  a restart keeps the queue and revives no receipt:
    setup: restarted
    steps:
      - {do: issue, call: send_sms, args: {n: 20}}
      - {call: send_sms, args: {n: 20}, receipt: "{}", expect: passed}
      - {call: send_sms, args: {n: 20}, expect: needs_approval}
      - {do: queued, args: {n: 20}}
      - {do: restart}
      - {call: send_sms, args: {n: 20}, receipt: "{}", expect: receipt_used}
      - {do: approve}
      - {call: send_sms, args: {n: 20}, expect: passed}
  a rotation keeps waiting calls and receipts:
    setup: restarted
    steps:
      - {call: send_sms, args: {n: 21}, expect: needs_approval}
      - {do: queued, args: {n: 21}}
      - {do: issue, call: send_sms, args: {n: 21}}
      - {do: restart, key: "<<b*40>>", previous: "<<APPROVAL_SIGNING_KEY>>"}
      - {call: send_sms, args: {n: 21}, receipt: "{}", expect: passed}
      - {do: approve}
      - {call: send_sms, args: {n: 21}, expect: passed}
  the previous key never signs:
    setup: restarted
    steps:
      - {do: issue, call: send_sms, args: {n: 22}}
      - {do: restart, key: "<<b*40>>"}
      - {call: send_sms, args: {n: 22}, receipt: "{}", expect: passed}
  the previous key ends:
    setup: restarted
    steps:
      - {call: send_sms, args: {n: 23}, expect: needs_approval}
      - {do: queued, args: {n: 23}}
      - {do: issue, call: send_sms, args: {n: 23}}
      - {do: restart, key: "<<c*40>>", previous: "<<b*40>>", previous_ends_in: -1}
      - {call: send_sms, args: {n: 23}, receipt: "{}", expect: needs_approval}
      - {do: approve, status: 404}
