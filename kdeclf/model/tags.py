"""What a model of several tags a row holds beyond its columns: a two-class blend for each tag."""

from dataclasses import dataclass, replace

from kdeclf.columns.tags import NO_TAG
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Ints

ALWAYS = "always"
"""The one member of a tag that every training row had."""


def with_labels(sample: Sample, labels: Ints) -> Sample:
    return replace(sample, labels=labels.astype(int)).rows(labels.argsort(kind="stable"))


@dataclass(frozen=True, eq=False)
class Head:
    blend: Blend
    rows: Sample | Ints
    """Its own representatives, or else which rows of the model's sample have the tag."""


@dataclass(frozen=True, eq=False)
class Tags:
    names: list[str]
    separator: str
    heads: list[Head]
    sets: list[str]
    """The labels of the model's cases."""
    target: Target
    typed: list[object] | None = None
    matrix: bool = False
    """The tags as the Python interface was given them, and whether as the columns of a matrix."""

    @property
    def shown_sets(self) -> list[str]:
        return ["" if text == NO_TAG else text for text in self.sets]

    @property
    def learned(self) -> int:
        """How many tags depend on the row. They come before those that are always answered."""
        return sum(head.blend.members[0].name != ALWAYS for head in self.heads)
