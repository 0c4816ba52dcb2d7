"""Who is calling: API keys, and tokens from an identity provider."""
