"""RSA keys and signing, with either padding. The kernel verifies."""
