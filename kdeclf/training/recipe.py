"""What the user asked fit for, checked before any file is read."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Self

from kdeclf.densities import registry
from kdeclf.densities.bandwidth import check_choice
from kdeclf.densities.base import Backend
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.model.priors import PriorChoice
from kdeclf.model.thresholds import Target
from kdeclf.numerics.scaling import SCALES

ADAPTING = (("histogram", "learned"), ("parzen", "adaptive"))
"""Backends and bandwidths that are ranked under keys of their own."""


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
    target: Target = field(default_factory=Target)
    encoder: str | None = None
    shared: bool = False
    """Whether the rows come with the `support` of a model that is to hold none."""

    def __post_init__(self) -> None:
        settings = self.settings()
        self.target.require_goal()
        if self.scale is not None:
            check_choice("scale", self.scale, SCALES)
        if settings is None and (self.scale or self.naive):
            flag = option("naive" if self.naive else "scale")
            fitting = " or ".join(registry.names())
            raise OptionError(
                f"{flag} does not go with auto, which chooses for itself. It fits {option('backend')} {fitting}."
            )
        if settings and self.encoder is not None:
            raise OptionError(f"{option('encoder')} adds a member to auto, so it does not go with {self.backend}.")
        bandwidth = self.options.get("bandwidth")
        if settings and self.naive and (settings.wants_metric or (self.backend, bandwidth) in ADAPTING):
            raise OptionError(
                f"{option('bandwidth', bandwidth)} is joint, so it does not go with {option('naive')}. Use cv."
            )
        if self.max_points is not None and not (isinstance(self.max_points, Integral) and self.max_points >= 2):
            raise OptionError(
                f"{option('max_points', self.max_points)} is out of range. Give at least the number of classes."
            )
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise OptionError(f"{option('seed', self.seed)} is out of range. Give a whole number from 0 up.")

    @property
    def key(self) -> str:
        bandwidth = self.options.get("bandwidth")
        return f"{self.backend}-{bandwidth}" if (self.backend, bandwidth) in ADAPTING else self.backend

    def parameters(self) -> dict[str, object]:
        plain = {name: value for name, value in vars(self).items() if name not in ("options", "target", "shared")}
        return plain | dict(self.options) | asdict(self.target)

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """The inverse of `parameters`."""
        plain = {each.name: parameters[each.name] for each in fields(cls) if each.name in parameters}
        backend = registry.find(plain["backend"])
        options = {name: parameters[name] for name in (backend.options if backend else ()) if name in parameters}
        return cls(**plain, options=options, target=Target(*(parameters[each.name] for each in fields(Target))))

    def settings(self) -> Backend | None:
        """None for auto."""
        return registry.configure(self.backend, self.options)


def recipes_for(backend: str, **fields: Any) -> list[Recipe]:
    """One recipe, or for "all" one per backend. auto has no scale to choose."""
    if backend != "all":
        return [Recipe(backend, **fields)]
    blend: dict[str, Any] = fields | {"scale": None, "naive": False}
    fields.pop("encoder", None)
    recipes = [Recipe("auto", **blend), *(Recipe(name, **fields) for name in registry.names())]
    adapting = () if fields.get("naive") else ADAPTING
    return recipes + [replace(Recipe(name, **fields), options={"bandwidth": rule}) for name, rule in adapting]
