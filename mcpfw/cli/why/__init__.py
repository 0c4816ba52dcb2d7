"""`mcpfw why`: the records behind a reference, and the narrowest remedy."""
