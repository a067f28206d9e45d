"""ElGamal signatures in the subgroup of squares of a safe prime, screened in groups."""
