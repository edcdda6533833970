"""This module holds the public names for a package that adds a backend. See docs/architecture.md."""

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.sample import Sample

__all__ = ["Backend", "Density", "Sample"]
