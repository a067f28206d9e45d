"""Merkle batch signatures: one base signature covers a tree of messages, and each verifies alone.

After Aguilar-Melchor et al., "Batch Signatures, Revisited" (2023); the byte layout is our own.
Read `tree`, then `batches`. The other modules each adapt one library as a `Base`.
"""
