"""What kdeclf says to its caller, and how it is worded."""
