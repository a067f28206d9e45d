"""Experiments on the schemes other than ECDSA. The sources' broken forms live only here."""
