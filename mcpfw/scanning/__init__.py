"""Finding credentials and injection attempts in untrusted text, in linear time."""
