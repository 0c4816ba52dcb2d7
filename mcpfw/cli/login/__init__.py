"""`mcpfw login` and `logout`, and the sign-in that `init` and `servers add` start."""
