"""The ECDSA batch algorithms A1, A2 and A3 in plain Python, to be read beside the papers.

Kumar, Sharma and Kadam, "Empirical Evaluation of ECC Batch Verification Algorithms of Digital
Signature in Wireless Sensor Network" (2022), compare three algorithms that Karati et al., "New
algorithms for batch verification of standard ECDSA signatures" (2014), call N, S1 and S2.

A signature holds when uG + vQ = R, but it carries only r = x(R), which leaves the sign of R open.
So a group of t signatures is added up to one point, T = Σ(uᵢG + vᵢQᵢ), and each algorithm is a way
to ask whether some choice of signs gives Σ±Rᵢ = T. Start reading at `batch`, then `group`.

All arithmetic here takes variable time: it is for public data only.
"""
