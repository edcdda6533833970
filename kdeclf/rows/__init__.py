"""The rows that a model learns from, the columns that say which row is which, and the ways to hold rows out."""
