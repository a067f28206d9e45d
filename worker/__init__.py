"""The worker: verifies the batches it is given."""
