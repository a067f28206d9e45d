"""A simulated sensor network."""
