"""This package holds what kdeclf says to its caller, and how that is worded."""
