"""This package is the Python interface: `KDEClassifier` and the functions that go with it."""
