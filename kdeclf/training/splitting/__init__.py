"""Which rows are held out together. Nothing else in training knows of groups, times or copies."""
