"""A `Promise` names the columns with which a model's probability moves only one way."""

from dataclasses import dataclass

from kdeclf.model.blend import Holdout
from kdeclf.numerics.arrays import are_texts, is_number
from kdeclf.numerics.probability import tuning_loss
from kdeclf.numerics.ranking import Sweep


@dataclass(frozen=True)
class Figures:
    """These say how a model of two classes did on held-out rows."""

    accuracy: float
    roc_auc: float
    log_loss: float

    @classmethod
    def of(cls, held: Holdout) -> "Figures | None":
        """Return the figures of these rows, or None unless they hold both classes."""
        if not (held.labels.any() and not held.labels.all()):
            return None
        area = Sweep.of(held.log_posterior[:, 1], held.labels == 1, held.counts).roc_auc
        loss = tuning_loss(held.log_posterior, held.labels, held.counts)
        return None if area is None else cls(held.accuracy, area, loss)


@dataclass(frozen=True)
class Promise:
    """The positive class's probability never falls with a `rising` column, and never rises with a `falling` one.

    The members keep it. This is only its record, which scoring does not read.
    """

    positive: str
    rising: tuple[str, ...]
    falling: tuple[str, ...]
    unconstrained: Figures | None
    """These are the figures of the same model fitted without the promise, on the kind of row that is reported first."""

    def is_valid(self, classes: list[str]) -> bool:
        figures = vars(self.unconstrained).values() if self.unconstrained else ()
        named = self.positive in classes and are_texts([*self.rising, *self.falling])
        return named and len(classes) == 2 and all(map(is_number, figures))
