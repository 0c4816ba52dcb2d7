"""Short-lived state that must outlast one request."""
