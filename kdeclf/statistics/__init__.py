"""This package computes figures about answers: metrics, their intervals, differences between models, and gates."""
