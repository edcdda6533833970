"""This file gives every row of a table its answer, in the columns that `predict` writes."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.model.policy import Policy
from kdeclf.model.router import KINDS
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.threads import Map
from kdeclf.operations.best_rows import best_rows, ranking_names
from kdeclf.options.target import require_goal
from kdeclf.rows.rows import Rows
from kdeclf.rows.tags import NO_TAG
from kdeclf.scoring.batches import Scored, score_batches
from kdeclf.scoring.neighbours import Nearest
from kdeclf.scoring.reading import scoring_request
from kdeclf.scoring.reasons import reason_columns
from kdeclf.scoring.value_column import valued_batches
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.table import Request, Table

MOST_LISTED = 100
"""A row can be given at most this many reasons or neighbours."""
NEIGHBOUR = {"": "text", "_label": "text", "_similarity": "number"}
"""These are the endings of the names of a neighbour's columns, with their types."""
STATUSES = ["bad-row", "novel", "uncertain", "ok"]


@dataclass
class AnswerCounts:
    """This counts the rows that were scored, and those that were novel or uncertain. A row may be both."""

    rows: int = 0
    novel: int = 0
    uncertain: int = 0

    def add(self, decisions: Decisions) -> None:
        self.rows += len(decisions.answers)
        self.novel += int(np.count_nonzero(decisions.novel))
        self.uncertain += int(np.count_nonzero(decisions.uncertain))

    def figures(self) -> dict[str, float]:
        """Return what a gate may bound. The shares of a table without rows are zero."""
        rows = max(self.rows, 1)
        return {"rows": self.rows, "novel_share": self.novel / rows, "uncertain_share": self.uncertain / rows}


@dataclass(frozen=True)
class Predictions:
    """This is the table that `predict` writes."""

    columns: list[tuple[str, str]]
    """These are the columns' names and types: "text", "number", "typed" as in its source, or a "list" as JSON text."""
    batches: Iterator[list[Cells]]
    """This yields the columns of each batch of rows. Numbers are NaN in a bad row."""
    kinds: Floats
    """This counts the rows so far of each of the KINDS. It grows as the batches are read."""
    counts: AnswerCounts = field(default_factory=AnswerCounts)
    """These counts also grow as the batches are read."""


def predict_table(
    table: Table,
    decider: Decider,
    keep: Sequence[str] | None = (),
    proba: bool = True,
    mapper: Map = map,
    reasons: int = 0,
    neighbours: int = 0,
    lists: bool = True,
) -> Predictions:
    """Return the predictions for a table. Its rows are read and scored as the batches are asked for.

    `keep` names the input columns to copy, and None copies all. Unless the output takes `lists`, tags are joined.
    """
    model = decider.model
    policy = decider.policy
    separator = None if lists else model.schema.label_sep
    for name, count in (("reasons", reasons), ("neighbours", neighbours)):
        if not (isinstance(count, Integral) and 0 <= count <= MOST_LISTED):
            raise OptionError(f"{option(name, count)} is out of range. Give a whole number up to {MOST_LISTED}.")
    if not reasons and policy.best is None and decider.target != model.target:
        require_goal(decider.target)
    training = model.require_rows("name neighbours", every=True) if neighbours else None
    has_status = policy.min_confidence is not None or policy.novelty or table.options.skip_bad_rows
    added = {
        **answer_names(model.labels, policy, proba, model.has_tags and lists),
        **{f"reason_{place + 1}": "text" for place in range(reasons)},
        **{f"neighbour_{place + 1}{end}": kind for place in range(neighbours) for end, kind in NEIGHBOUR.items()},
        **({"status": "text"} if has_status else {}),
        **ranking_names(policy, keep),
    }
    kept = [Key(table.names[position], Purpose.COPY, position) for position in kept_positions(table, keep, added)]
    nearest = Nearest.of(model) if neighbours else None
    kinds = np.zeros(len(KINDS))
    counts = AnswerCounts()

    def request_for(part: Table) -> Request:
        """Return what to read from one of the table's files: the model's columns, and those to copy."""
        # Asking for the model's columns may add absent ones to the part's names.
        header = list(part.names)
        request = scoring_request(part, model)
        if part.names == table.names:
            return replace(request, copied={key: key.number for key in kept})
        places = _kept_places(part, kept)
        lost = [name for position, name in enumerate(header) if name and position not in places.values()]
        if keep is None and lost:
            raise DataError(
                f"{part.name} has {listed(lost)}, which the first file lacks.\nList the columns to copy in --keep."
            )
        return replace(request, copied=places)

    def tallied(scored: Scored) -> Scored:
        kinds[:] += scored.decisions.kinds.sum(axis=0)
        counts.add(scored.decisions)
        return scored

    def columns(scored: Scored) -> list[Cells]:
        """Return the output columns of one scored batch."""
        good = ~scored.batch.bad
        blank = TextColumn(np.zeros(len(scored.batch), int), [""])
        output: list[Cells] = [as_text(scored.batch.cells.get(key, blank)) for key in kept]
        output += answer_columns(scored.decisions, good, model.labels, policy, proba, separator)
        if reasons:
            output += reason_columns(decider, scored, reasons)
        if nearest and training is not None:
            output += _neighbour_columns(scored, training, nearest, neighbours)
        if has_status:
            output.append(status_column(scored.decisions, good))
        return output

    batches = valued_batches(table, decider, request_for)
    # A service's request may be a single bad record, which is no sign of a misread file.
    in_memory = isinstance(table, FrameTable)
    scored = map(
        tallied, score_batches(batches, decider, table.options.skip_bad_rows, mapper, may_all_be_bad=in_memory)
    )
    written = best_rows(scored, decider, columns, ranking_names(policy, keep)) if policy.best else map(columns, scored)
    return Predictions([*((key.name, "typed") for key in kept), *added.items()], written, kinds, counts)


def _kept_places(part: Table, kept: Sequence[Key]) -> dict[Key, int]:
    """Return where the kept columns are in a file whose header is not the first file's.

    An unnamed column is copied only if this file has one at the same position.
    """
    names = [key.name for key in kept if key.name]
    part.expect(names)
    positions = part.locate(names, "to keep")
    places = {}
    for key in kept:
        if key.name:
            places[key] = positions[key.name]
        elif part.names[key.number : key.number + 1] == [""]:
            places[key] = key.number
    return places


def kept_positions(table: Table, keep: Sequence[str] | None, added: Collection[str]) -> list[int]:
    """Return the positions of the input columns to copy. Raise an error if one is named like an `added` column."""
    positions = table.locate(keep or (), f"for {option('keep')}")
    kept = list(range(len(table.names))) if keep is None else [positions[name] for name in dict.fromkeys(keep)]
    if clash := [table.names[position] for position in kept if table.names[position] in added]:
        raise DataError(
            f"{table.name}: the kept column {listed(clash)} collides with an output column.\n"
            "Rename it, or list only the other columns in --keep."
        )
    return kept


def answer_names(classes: list[str], policy: Policy, proba: bool, lists: bool) -> dict[str, str]:
    """Return the name and the type of each column that `answer_columns` gives."""
    places = range(1, 1 + min(policy.top or 0, len(classes)))
    return {
        "prediction": "list" if lists else "text",
        **{f"p_{label}": "number" for label in classes if proba},
        **{f"logdens_{label}": "number" for label in classes if policy.log_density},
        **({"typicality": "number"} if policy.novelty else {}),
        **({"set": "list"} if policy.coverage is not None else {}),
        **{f"top_{place}{end}": kind for place in places for end, kind in (("", "text"), ("_p", "number"))},
    }


def spread(values: np.ndarray, good: Mask, filler: float) -> np.ndarray:
    """Return the good rows' values among all rows, with the filler in the others."""
    every = np.full((len(good), *values.shape[1:]), filler, values.dtype)
    every[good] = values
    return every


def answer_columns(
    decisions: Decisions, good: Mask, classes: list[str], policy: Policy, proba: bool, separator: str | None = None
) -> list[Cells]:
    """Return the prediction and the columns that the policy adds. The decisions are those of the `good` rows."""
    answers = decisions.answers
    names = classes
    if answers.ndim > 1:
        answers, names = _sets(answers > 0, classes, separator)
    columns: list[Cells] = [TextColumn(spread(np.where(decisions.uncertain, -1, answers), good, -1), [*names, ""])]
    blocks: list[Floats | None] = [decisions.posterior if proba else None, decisions.log_density, decisions.typicality]
    for block in blocks:
        columns += [] if block is None else list(spread(block, good, np.nan).reshape(len(good), -1).T)
    if decisions.sets is not None:
        codes, texts = _sets(decisions.sets, classes)
        columns.append(TextColumn(spread(codes, good, -1), [*texts, ""]))
    for labels in decisions.likeliest(policy.top).T if policy.top else ():
        chances = decisions.posterior[np.arange(len(labels)), labels]
        columns += [TextColumn(spread(labels, good, -1), [*classes, ""]), spread(chances, good, np.nan)]
    return columns


def status_column(decisions: Decisions, good: Mask) -> Cells:
    """Return the first of the STATUSES that fits each row."""
    return TextColumn(spread(np.select([decisions.novel, decisions.uncertain], [1, 2], 3), good, 0), STATUSES)


def _neighbour_columns(scored: Scored, training: Rows, nearest: Nearest, count: int) -> Iterator[Cells]:
    """Yield the name, the label and the similarity of each row's nearest training row, then of the next, and so on."""
    neighbours, _, similarities = nearest.find(scored.queries, count)
    good = ~scored.batch.bad
    labels = ["" if training.label_sep and label == NO_TAG else label for label in training.classes]
    for rows, similarity in zip(spread(neighbours, good, -1).T, spread(similarities, good, np.nan).T, strict=True):
        names = training.names(rows[rows >= 0])
        yield TextColumn(spread(names.codes, rows >= 0, -1), [*names.texts, ""])
        yield TextColumn(np.where(rows >= 0, training.labels[rows], -1), [*labels, ""])
        yield similarity


def _sets(sets: Mask, classes: list[str], separator: str | None = None) -> tuple[np.ndarray, list[str]]:
    """Return a code for each row's set of classes, and each code's text: a JSON list, unless there is a separator."""
    first, codes = distinct_rows(sets.astype(float))
    spelled = separator.join if separator else partial(json.dumps, ensure_ascii=False)
    return codes, [spelled([classes[c] for c in np.flatnonzero(row)]) for row in sets[first]]
