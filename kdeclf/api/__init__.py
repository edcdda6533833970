"""What KDEClassifier needs to speak Python: its arguments, and scikit-learn's conventions."""
