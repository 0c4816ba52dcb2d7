"""Attack replay: AgentDojo's reference calls, sent through the daemon by an agent that obeys the attacker."""
