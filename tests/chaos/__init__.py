"""Seeded faults on real ranks. `make chaos` runs a hundred, and the test suite a few."""
