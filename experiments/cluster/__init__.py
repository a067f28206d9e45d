"""A prediction for clusters that are larger than the one at hand, and its check."""
