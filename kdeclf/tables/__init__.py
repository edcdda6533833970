"""The Table protocol and one source per format. Knows nothing of models."""
