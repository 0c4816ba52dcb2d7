version: "1"
cases:
  - {tool: send_email, arguments: {to: someone@example.org}, expect: deny, rule: mail-stays-inside}
  - {tool: send_email, arguments: {to: someone@example.com}, expect: require_approval}
  - {tool: get_report, caller: agent, expect: allow}
  - {tool: search, arguments: {query: forbidden}, expect: deny}
  - {method: resources/read, target: "note://private/plans", expect: deny}
  - {method: tasks/get, target: any-task, expect: allow}
