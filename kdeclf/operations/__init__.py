"""This package has a file for each verb, which takes a `Table` to a result, and the parts that they share."""
