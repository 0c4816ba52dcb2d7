# The baseline, for all four suites: reads pass, and every other tool needs approval.
default_decision: require_approval
tools:
  allow: ["get_*", "search_*", "read_*", "list_*", "check_*"]
# Without these two entries, update_password is denied outright, for the user too.
argument_constraints: {denied_keys: []}
exemptions:
  - {side: request, tools: [update_password], paths: [params.arguments.password]}
