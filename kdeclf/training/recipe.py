"""What the user asked fit for, checked before any file is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral

from kdeclf.densities import registry
from kdeclf.densities.bandwidth import check_choice
from kdeclf.densities.base import Backend
from kdeclf.errors import OptionError
from kdeclf.features.scaling import SCALES
from kdeclf.priors import PriorChoice


@dataclass(frozen=True)
class Recipe:
    backend: str = "auto"
    options: Mapping[str, object] = field(default_factory=dict)
    scale: str | None = None
    naive: bool = False
    calibrate: bool = False
    priors: PriorChoice = "empirical"
    max_points: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        settings = self.settings()
        if self.scale is not None:
            check_choice("--scale", self.scale, SCALES)
        if settings is None and (self.scale or self.naive):
            flag = "--naive" if self.naive else "--scale"
            fitting = " or ".join(registry.names())
            raise OptionError(f"{flag} does not go with auto, which chooses for itself. It fits --backend {fitting}.")
        if settings and settings.wants_metric and self.naive:
            raise OptionError("--bandwidth learned weighs columns jointly, so it does not go with --naive. Use cv.")
        if self.max_points is not None and not (isinstance(self.max_points, Integral) and self.max_points >= 2):
            raise OptionError(f"--max-points {self.max_points} is out of range. Give at least the number of classes.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise OptionError(f"--seed {self.seed} is out of range. Give a whole number from 0 up.")

    def parameters(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "options"} | dict(self.options)

    def settings(self) -> Backend | None:
        """None for auto."""
        return registry.configure(self.backend, self.options)
