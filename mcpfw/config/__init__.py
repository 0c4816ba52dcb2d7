"""Settings, and the files that operators write."""
