"""Fast signers for measurements and tests. They give away their secrets, so suit nothing else."""
