"""The master: scatters sub-batches, and gathers verdicts and timings."""
