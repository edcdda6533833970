"""One file per verb, each from a Table to a result. The commands and KDEClassifier both call these."""
