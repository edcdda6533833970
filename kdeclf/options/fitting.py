"""These options say which model to fit."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Annotated, Any, Self

from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.options.deciding import PRIORS, PriorChoice
from kdeclf.options.declaration import Flag, Keyword, unless_none
from kdeclf.options.target import TargetOptions

ADAPTING = (("histogram", "learned"), ("parzen", "adaptive"))
"""When backends are compared, each of these pairs of backend and bandwidth is listed apart, as parzen-adaptive is."""
BACKEND_OPTIONS = ("bandwidth", "covariance", "kernel", "k")
"""These fields are handed to the named backend, which has its own defaults for them."""
DECIDING_FIELDS = ("priors", *TargetOptions.flags())
"""These fields are a model's defaults for deciding rows. Cross-validation takes them as `DecideOptions` instead."""


def _number_or_rule(kind: type[float] | type[int], text: str) -> float | str:
    """Return the number that the text spells, or else the text, as the name of a rule such as "cv"."""
    try:
        return kind(text)
    except ValueError:
        return text


def _priors(value: Any) -> PriorChoice:
    """Return the priors with labels as text, as a model file stores them. None stands for "empirical"."""
    if isinstance(value, Mapping):
        return {str(label): probability for label, probability in value.items()}
    return "empirical" if value is None else str(value)


def _seed(value: Any) -> Any:
    """Return the seed, which is 0 for None."""
    return 0 if value is None else value


@dataclass(frozen=True)
class FitOptions(TargetOptions):
    """These options say which model to fit. The keywords are parameters of `KDEClassifier`.

    Whether they suit the backend is checked by `training.backend_choice.backend_for`.
    """

    backend: Annotated[
        str,
        Flag(
            "NAME",
            "How to estimate densities: auto (default), gaussian-kde, parzen, histogram, knn, or an installed backend.",
        ),
        Keyword(),
    ] = "auto"
    bandwidth: Annotated[
        str | float | None,
        Flag(
            "RULE|H",
            "A named backend's width: cv, scott, silverman, learned, adaptive or a number.",
            convert=partial(_number_or_rule, float),
        ),
        Keyword(),
    ] = None
    covariance: Annotated[
        str | None,
        Flag("KIND", "For gaussian-kde: class (default), pooled or diagonal."),
        Keyword(),
    ] = None
    kernel: Annotated[
        str | None,
        Flag("NAME", "For parzen: gaussian (default), epanechnikov, triangular or tophat."),
        Keyword(),
    ] = None
    k: Annotated[
        str | int | None,
        Flag("cv|K", "For knn: which neighbour sets the radius. Default: cv.", convert=partial(_number_or_rule, int)),
        Keyword(),
    ] = None
    scale: Annotated[
        str | None,
        Flag("KIND", "How a named backend scales numbers: standard (default), robust, rank, log or none."),
        Keyword(),
    ] = None
    naive: Annotated[
        bool,
        Flag(None, "Treat the columns as independent, as naive Bayes does. It needs a named backend.", bool),
        Keyword(bool),
    ] = False
    calibrate: Annotated[
        bool,
        Flag(None, "Adjust a named backend's probabilities so that they hold on new rows. auto always does.", bool),
        Keyword(bool),
    ] = False
    priors: Annotated[PriorChoice, PRIORS, Keyword(_priors)] = "empirical"
    max_points: Annotated[
        int | None,
        Flag("N", "Condense the training rows into at most N points, to score faster. Rare classes stay whole.", int),
        Keyword(),
    ] = None
    encoder: Annotated[
        str | None,
        Flag("NAME|FOLDER", "Also read text by its meaning, with this ONNX encoder."),
        Keyword(unless_none(os.fspath)),
    ] = None
    seed: Annotated[
        int, Flag("N", "The seed for anything that is drawn at random. Default: 0.", int), Keyword(_seed)
    ] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_points is not None and not (isinstance(self.max_points, Integral) and self.max_points >= 2):
            raise OptionError(
                f"{option('max_points', self.max_points)} is out of range. Give at least the number of classes."
            )
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise OptionError(f"{option('seed', self.seed)} is out of range. Give a whole number from 0 up.")

    @property
    def key(self) -> str:
        """Return this fit's name in a ranking, such as "knn" or "parzen-adaptive"."""
        return f"{self.backend}-{self.bandwidth}" if (self.backend, self.bandwidth) in ADAPTING else self.backend

    def backend_options(self) -> dict[str, object]:
        """Return those of the `BACKEND_OPTIONS` that were given, by name."""
        return {name: value for name in BACKEND_OPTIONS if (value := getattr(self, name)) is not None}

    def parameters(self) -> dict[str, object]:
        """Return the keywords that a model stores. A backend's option is among them only if it was given."""
        common = {name: getattr(self, name) for name in self.keywords() if name not in BACKEND_OPTIONS}
        return common | self.backend_options()

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """Return the options that a model's stored parameters describe. Those about columns are passed over."""
        return cls(**{name: parameters[name] for name in cls.keywords() if name in parameters})
