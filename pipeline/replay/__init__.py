"""Replay protection: the counters, and the answers kept for retries, which outlive a run."""
