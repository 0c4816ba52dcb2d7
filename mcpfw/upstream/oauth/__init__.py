"""OAuth toward a server: client credentials, and the sign-in of one user or of each caller."""
