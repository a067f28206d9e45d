"""Finds the usual faults of a cluster before a job meets them."""
