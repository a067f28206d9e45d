"""`sigfleet doctor`: finds the usual faults of a cluster before a job runs into them."""
