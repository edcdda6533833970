"""Kernels, and every way of summing them. The rest of the package calls `KernelSum` and `LeaveOneOut` alone."""
