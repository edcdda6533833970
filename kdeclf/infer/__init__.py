"""Every guess about a user's table. Each returns what it found together with a `Finding`, and none prints."""
