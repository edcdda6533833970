"""This package records what each column looked like in training, and tests whether a batch still looks so."""
