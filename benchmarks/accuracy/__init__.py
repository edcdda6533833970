"""The figures of docs/accuracy.md: kdeclf and its peers on public tables."""
