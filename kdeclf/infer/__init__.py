"""This package makes every guess about a user's table. A guess is recorded as a `Finding`, and none prints."""
