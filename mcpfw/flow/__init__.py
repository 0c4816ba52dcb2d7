"""Flow control: what each caller has read, and where it may then send."""
