"""What is remembered between runs and requests: counters, and answers to repeat."""
