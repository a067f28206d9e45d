"""The engine behind `-n`: starts the ranks, watches them from outside MPI, and restarts them."""
