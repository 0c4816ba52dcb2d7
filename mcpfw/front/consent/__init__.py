"""The pages on which a caller signs in to a server that is set to `each_caller`."""
