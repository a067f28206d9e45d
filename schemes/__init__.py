"""Signature schemes: key generation, signing, and verification of all except ECDSA (the kernel's).

Start reading at `interface`. A new scheme is one module and one row of `registry`.
"""
