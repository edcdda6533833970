"""Kernels and their sums, neighbours, log-space probability, scales, hashing and threads."""
