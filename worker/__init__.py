"""The worker: judges the batches it is given."""
