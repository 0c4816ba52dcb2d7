"""What links one request to another: sessions, tasks and cancellations."""
