"""Building a model: tuning, the learned metric, calibration, blending and condensing."""
