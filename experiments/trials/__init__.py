"""Timed runs on MPI ranks. Only here can the published, unsound checks be run."""
