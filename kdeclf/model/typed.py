"""This keeps the labels and column names as a Python caller gave them. Inside a model both are text."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Typed:
    labels: Mapping[str, int | float | str] = field(default_factory=dict)
    """This maps the text of each class or tag to the caller's own value, in the caller's order."""
    names: list[str] | None = None
    """These are the names of the columns of X, untrimmed."""
    matrix: bool = False
    """This says whether tags were given as the columns of a 0/1 matrix."""

    def with_labels(self, labels: Mapping[str, object]) -> Self:
        """Return a copy that also has those of these labels that are new, and that a model file can hold."""
        plain = {text: label.item() if isinstance(label, np.generic) else label for text, label in labels.items()}
        new = {text: label for text, label in plain.items() if isinstance(label, int | float | str)}
        return replace(self, labels={**self.labels, **{text: new[text] for text in new if text not in self.labels}})

    def only(self, texts: Collection[str]) -> Self:
        """Return a copy with only the labels of these texts.

        A matrix keeps all its columns, since predictions have those.
        """
        kept = {text: label for text, label in self.labels.items() if self.matrix or text in texts}
        return replace(self, labels=kept)
