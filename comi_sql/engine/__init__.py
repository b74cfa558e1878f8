"""The catalogue, a connection's SQL, and the reuse of results."""
