"""Launching ranks and carrying bytes, nothing more."""
