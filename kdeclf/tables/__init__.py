"""CSV text to typed columns and back. Knows nothing of models."""
