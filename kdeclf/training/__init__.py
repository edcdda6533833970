"""Building a model in two steps: `choose` searches for its settings, and `assemble` joins them to rows."""
