"""KTP-ECDSA (Wu, Zhou and Fu, 2025), repaired. It is a Schnorr signature, and no kind of ECDSA.

As printed, its challenge is the Hamming weight of a digest, so one signature fits many messages.
Here the challenge is a hash of the key, r, β and the message. That leaves β without a purpose; it
stays so that sizes and costs are the paper's.
"""

from sigfleet.schemes.ktp.signatures import scheme

__all__ = ["scheme"]
