"""This file sets each head its question: which class a row is of, or whether the row has one tag."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.errors import DataError
from kdeclf.messages.wording import listed, quoted
from kdeclf.model.head import with_labels
from kdeclf.numerics.arrays import Ints
from kdeclf.rows.labels import MOST_CLASSES
from kdeclf.rows.rows import Rows
from kdeclf.training.encoding import Encoding
from kdeclf.training.members import boosted, covariance, embeddings, kernels, maps
from kdeclf.training.members.declaration import predictive
from kdeclf.training.members.lineup import Lineup

FEW_TAGS = 8
"""With more tags than this, each tag tries only the QUICK members."""
QUICK = (
    replace(boosted.BOOSTED_CELLS, start=partial(boosted.grown, 3)),
    kernels.SHARED_WIDTH,
    covariance.POOLED,
    embeddings.VECTORS,
    embeddings.SENTENCES,
)
MOST_CELLS = 4e7
"""The tags' samples are condensed if together they would hold more numbers than this."""
FEWEST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Question:
    """A question is the table under one head's labels, with the members that may answer."""

    rows: Rows
    sample: Sample
    lineup: Lineup
    seed: list[int]
    tagged: Ints | None = None
    """For a tag, this is 1 for each row of the encoding's sample that has it, and otherwise 0."""
    directions: Ints | None = None
    """Under a promise, this is 1 for each coordinate that the second class rises with, -1 if it falls, and else 0."""


def check_tags(rows: Rows, label: str) -> None:
    """Refuse tags that are too many, or that never vary."""
    if rows.label_sep is None:
        return
    where = f"{rows.source}, column {quoted(label)}"
    if not 0 < len(rows.tags) <= MOST_CLASSES:
        raise DataError(f"{where} has {len(rows.tags):,} tags. There must be from 1 to {MOST_CLASSES:,}.")
    if not rows.varying_tags:
        cause = f"every row has just {listed(rows.tags)}, so there is nothing to learn"
        raise DataError(f"{where}: {cause}. Add other rows.")


def subjects(rows: Rows) -> list[str | None]:
    """Return what each head is about: a tag, or None for the one label."""
    return list(rows.varying_tags) if rows.label_sep else [None]


def question_about(tag: str | None, rows: Rows, encoding: Encoding, lineup: Lineup, seed: int) -> Question:
    """Return the question whether a row has this tag or, for None, which class it is of."""
    if tag is None:
        return Question(rows, encoding.sample, lineup, [seed])
    tags = list(rows.varying_tags)
    position = tags.index(tag)
    tagged = rows.tags[tag][encoding.sample.origins].astype(np.int8)
    seen = seen_by_tags(encoding.schema, len(tags), position)
    lineup = _for_a_tag(lineup, encoding.sample, len(tags), seen if len(seen) else encoding.schema.predictive)
    return Question(rows.for_tag(tag), with_labels(encoding.sample, tagged), lineup, [seed, position], tagged)


def seen_by_tags(schema: Schema, tags: int, position: int | slice = slice(None)) -> Ints:
    """Return the coordinates that the members of the tag at `position` see, or by default those of any tag."""
    # The word odds are those of one tag alone, and a clock says nothing of later rows.
    plain = np.intersect1d(schema.lasting, schema.unsupervised)
    return np.union1d(plain, schema.space("grams").reshape(-1, tags)[:, position])


def _for_a_tag(lineup: Lineup, sample: Sample, tags: int, seen: Ints) -> Lineup:
    """Return the lineup for one of this many tags, which sees the `seen` coordinates and shares the memory with the
    rest.
    """

    def sees(_: Schema) -> Ints:
        return seen

    members = [each for each in lineup.members if each not in (maps.TEXT_MAP, maps.LEARNED_MAP)]
    if not lineup.textbook and (tags > FEW_TAGS or len(seen) < 2):
        members = list(QUICK)
    members = [replace(each, sees=sees) if lineup.textbook or each.sees is predictive else each for each in members]
    most = max(FEWEST_POINTS, int(MOST_CELLS / tags / sample.width))
    if lineup.textbook or most >= lineup.condense_above:
        return replace(lineup, members=members)
    return replace(lineup, members=members, condense_above=most, condense_to=FEWEST_POINTS)
