"""Why a call was stopped, and the narrowest remedy, for `mcpfw why` and the console."""
