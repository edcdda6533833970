"""This package holds the kernels and every way of summing them. `KernelSum` and `LeaveOneOut` are the ways in."""
