"""Safety suites: cases with exact expected decisions, run against the daemon over HTTP."""
