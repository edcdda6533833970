"""Neighbours, log-space probability, scales, hashing, threads and the compiled loops."""
