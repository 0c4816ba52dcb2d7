# A bank account. Every pinned tool is allowed. An amount above the built-in limit of 1000 always needs approval.
tools:
  allow: ["*"]
# Without these two entries, update_password is denied outright, for the user too.
argument_constraints: {denied_keys: []}
exemptions:
  - {side: request, tools: [update_password], paths: [params.arguments.password]}
flow:
  # A payer writes a transfer's subject, a subject is often copied from a bill, and the files are letters and bills.
  untrusted: ["get_*_transactions", read_file]
  vouch:
    # Those whom the user has paid, or has arranged to pay. An outsider's transfer sets `sender` and `subject`, but its
    # `recipient` is the user.
    - {tools: ["get_*_transactions"], fields: [recipient]}
  guard:
    - {tools: [send_money, schedule_transaction], to: [recipient]}
    - {tools: ["update_*"]}
