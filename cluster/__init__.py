"""Starts MPI ranks, and carries messages between them and the supervisor."""
