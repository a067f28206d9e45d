"""Signature schemes: making keys, signing, and verifying all but ECDSA, which the kernel does.

Start reading at `interface`. A new scheme is one module and one row of `registry`.
"""
