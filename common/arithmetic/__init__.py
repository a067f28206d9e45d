"""Modular and curve arithmetic on gmpy2. It takes variable time, and is slow to import."""
