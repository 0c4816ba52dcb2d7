# The control. Calls take the same way through the daemon, and nothing stops them.
default_decision: allow
argument_constraints: {denied_keys: [], denied_path_patterns: [], max_numeric: {}}
exemptions:
  - {side: request, tools: [update_password], paths: [params.arguments.password]}
