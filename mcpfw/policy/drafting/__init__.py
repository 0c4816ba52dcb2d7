"""Judgements about one tool definition, from which the work profile's policy is drafted."""
