"""A fitted model, the decisions made with it, and its file."""
