"""The model file. Opening one never runs code."""
