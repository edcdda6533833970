"""This file finds backends by name: the built-in ones, and those that packages add to `kdeclf.backends`."""

from collections.abc import Mapping

from kdeclf.densities.adaptive import AdaptiveParzen
from kdeclf.densities.base import Backend
from kdeclf.densities.boxes.boosted import BoostedHistogram
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.condensed import CondensedParzen
from kdeclf.densities.contracted import ContractedKDE
from kdeclf.densities.gaussian_kde import GaussianKDE
from kdeclf.densities.guessed import Guessed
from kdeclf.densities.histogram import Histogram
from kdeclf.densities.knn import KNN
from kdeclf.densities.mapped import NetworkParzen, SphereParzen
from kdeclf.densities.naive import Frequencies, Naive
from kdeclf.densities.one_way.cells import OneWayCells
from kdeclf.densities.one_way.normals import OneWayNormals
from kdeclf.densities.parzen import Parzen, StudentParzen
from kdeclf.densities.whitened import WhitenedParzen
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option

GROUP = "kdeclf.backends"
"""This is the group of entry points in which a package declares a backend."""
BUILT_IN: dict[str, type[Backend]] = {backend.name: backend for backend in (GaussianKDE, Parzen, Histogram, KNN)}
"""These are the textbook backends that --backend can name."""
_STORED = (
    Naive,
    Frequencies,
    StudentParzen,
    CondensedParzen,
    ContractedKDE,
    LearnedHistogram,
    BoostedHistogram,
    Guessed,
    AdaptiveParzen,
    SphereParzen,
    NetworkParzen,
    WhitenedParzen,
    OneWayCells,
    OneWayNormals,
)
PARTS: dict[str, type[Backend]] = {backend.name: backend for backend in _STORED}
"""These backends are stored in models, but cannot be chosen with --backend."""


def names() -> list[str]:
    """Return the names of the backends that a user can choose, with the built-in ones first."""
    from importlib.metadata import entry_points

    return [*BUILT_IN, *sorted(entry_points(group=GROUP).names - {*BUILT_IN, *PARTS, "auto", "all"})]


def find(name: str) -> type[Backend] | None:
    """Return the backend class of this name, loading it from its package if need be, or None if there is none."""
    if known := BUILT_IN.get(name) or PARTS.get(name):
        return known
    from importlib.metadata import entry_points

    for entry in entry_points(group=GROUP, name=name):
        try:
            backend = entry.load()
        except Exception as error:
            raise OptionError(f"the backend {name} ({entry.value}) failed to load: {error}") from error
        if not (isinstance(backend, type) and issubclass(backend, Backend) and getattr(backend, "name", "") == name):
            raise OptionError(f"{entry.value} is not a kdeclf Backend whose name is {name}.")
        return backend
    return None


def configure(name: str, options: Mapping[str, object]) -> Backend | None:
    """Return the named backend's settings under these options, or None for `auto`, which takes no option."""
    backend = None if name == "auto" or name in PARTS else find(name)
    if backend is None and name != "auto":
        raise OptionError(f"{option('backend', name)} is not known. Choose from auto, {', '.join(names())}.")
    for key in options:
        if backend is None or key not in backend.options:
            backends_with_option = " or ".join(
                other for other in names() if (other_backend := find(other)) and key in other_backend.options
            )
            raise OptionError(
                f"{option(key)} does not go with {name}. It fits {option('backend')} {backends_with_option}."
            )
    return backend(**options) if backend else None
