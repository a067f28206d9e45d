"""The kernel against OpenSSL. `make compare` runs ten million signatures, and the tests a few."""
