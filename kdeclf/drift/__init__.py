"""What each column looked like in training, and whether a batch still looks so."""
