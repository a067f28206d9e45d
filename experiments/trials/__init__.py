"""Timed runs on the product's master and workers, with the published, unsound checks too."""
