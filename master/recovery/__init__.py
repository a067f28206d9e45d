"""The engine of `-n`: ranks that are started, watched from outside MPI, and started again."""
