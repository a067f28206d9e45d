"""Records, verdicts, keys and curves: what every other part shares."""
