# An example policy. Set OPA_URL to http://127.0.0.1:8181/v1/data/mcpfw/verdict.
package mcpfw

# The default keeps the answer defined. "allow" means no objection: it loosens nothing.
default verdict := {"decision": "allow"}

verdict := {"decision": "deny", "reason": concat("; ", sort(denials))} if {
	count(denials) > 0
} else := {"decision": "require_approval"} if {
	needs_approval
}

denials contains "only the group admins may delete" if {
	startswith(input.tool, "delete_")
	not "admins" in input.caller.groups
}

denials contains "mail goes to one address at example.com" if {
	input.tool == "send_email"
	not internal_recipient
}

# Written as what is allowed, so that a missing or oddly typed argument is denied.
internal_recipient if regex.match(`^[A-Za-z0-9._+-]+@example\.com$`, input.arguments.to)

needs_approval if {
	input.tool == "search"
	input.arguments.limit > 100
}
