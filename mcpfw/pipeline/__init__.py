"""The steps of one call, with no knowledge of HTTP libraries."""
