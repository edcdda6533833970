"""This package holds the learned and the boosted histogram, whose boxes are chosen to separate the classes."""
