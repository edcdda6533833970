"""Figures about answers: metrics, their intervals, differences between models, and gates."""
