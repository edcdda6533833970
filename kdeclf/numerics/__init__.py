"""This package holds shared arithmetic: neighbours, probabilities, scales, hashing, threads and the compiled loops."""
