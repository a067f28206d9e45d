"""`sigfleet bench`: speed per core, beside other verifiers in the same run."""
