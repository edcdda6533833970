"""This package estimates each class's density from a matrix of floats. It knows nothing of tables or column names."""
