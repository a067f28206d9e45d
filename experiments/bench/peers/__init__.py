"""Other verifiers. Each prepares what it fairly can, and gives the call that is then timed."""
