"""Human approval of calls."""
