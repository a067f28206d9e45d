"""KTP-ECDSA (Wu, Zhou and Fu, 2025), repaired. Despite its name, it is a Schnorr signature.

In the paper, the challenge is the Hamming weight of a digest, so one signature fits many messages.
Here the challenge is a hash of the key, r, β and the message. That leaves β without a purpose; it
stays so that sizes and costs are the paper's.
"""
