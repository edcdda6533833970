"""An answer for every row, in the columns that `predict` writes."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.operations.reasons import Reasons
from kdeclf.operations.scoring import Mapper, Scored, score_batches, scoring_batches, scoring_request
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.table import Request, Table

MOST_REASONS = 100
STATUSES = ["bad-row", "novel", "uncertain", "ok"]


@dataclass(frozen=True)
class Predictions:
    columns: list[tuple[str, str]]
    """Each one's name, and whether it is "text", "number", "typed" as in its source, or a "list" as JSON text."""
    batches: Iterator[list[Cells]]
    """For each batch of rows, the columns. Numbers are NaN in a bad row."""
    periods: Counter[bool]
    """Of the rows so far, how many lay outside the training period (True) and inside it."""


def predict_table(
    table: Table,
    decider: Decider,
    keep: Sequence[str] | None = (),
    proba: bool = True,
    mapper: Mapper | None = None,
    reasons: int = 0,
) -> Predictions:
    """`keep` names the input columns to copy; None copies all."""
    policy, classes = decider.policy, decider.model.classes
    if not (isinstance(reasons, Integral) and 0 <= reasons <= MOST_REASONS):
        raise OptionError(f"{option('reasons', reasons)} is out of range. Give a whole number up to {MOST_REASONS}.")
    if not reasons:
        decider.target.require_goal()
    if keep is None:
        kept = list(range(len(table.names)))
    else:
        found = table.locate(keep, f"for {option('keep')}")
        kept = [found[name] for name in dict.fromkeys(keep)]
    status = policy.min_confidence is not None or policy.novelty or table.options.skip_bad_rows
    added = {
        "prediction": "text",
        **{f"p_{label}": "number" for label in classes if proba},
        **{f"logdens_{label}": "number" for label in classes if policy.log_density},
        **({"typicality": "number"} if policy.novelty else {}),
        **({"set": "list"} if policy.coverage is not None else {}),
        **{f"reason_{place + 1}": "text" for place in range(reasons)},
        **({"status": "text"} if status else {}),
    }
    kept_names = [table.names[position] for position in kept]
    if clash := [name for name in kept_names if name in added]:
        raise DataError(
            f"{table.name}: the kept column {listed(clash)} collides with an output column.\n"
            "Rename it, or list only the other columns in --keep."
        )
    why = Reasons(decider, reasons) if reasons else None
    keys, periods = [f" {position}" for position in kept], Counter[bool]()

    def request_for(part: Table) -> Request:
        places: list[int | None] = list(kept)
        if part.names != table.names:
            found = part.locate([name for name in kept_names if name], "to keep")
            places = [
                found.get(name, position if part.names[position : position + 1] == [""] else None)
                for position, name in zip(kept, kept_names, strict=True)
            ]
            lost = [name for position, name in enumerate(part.names) if name and position not in places]
            if keep is None and lost:
                raise DataError(
                    f"{part.name} has {listed(lost)}, which the first file lacks.\nList the columns to copy in --keep."
                )
        copied = {key: place for key, place in zip(keys, places, strict=True) if place is not None}
        return replace(scoring_request(part, decider.model), copied=copied)

    def columns(scored: Scored) -> list[Cells]:
        later = int(scored.decisions.later.sum())
        periods.update({True: later, False: len(scored.matrix) - later})
        blank = TextColumn(np.zeros(len(scored.batch), int), [""])
        copies = [as_text(scored.batch.cells.get(key, blank)) for key in keys]
        return [*copies, *_answer_columns(scored, classes, proba, status, why)]

    batches = scoring_batches(table, decider.model, request_for)
    scored = score_batches(batches, decider, table.options.skip_bad_rows, mapper)
    # Files may differ in their types, which one output column cannot.
    kind = "typed" if table.columnar or next(table.parts()) is table else "text"
    return Predictions([*((name, kind) for name in kept_names), *added.items()], map(columns, scored), periods)


def _answer_columns(scored: Scored, classes: list[str], proba: bool, status: bool, why: Reasons | None) -> list[Cells]:
    decisions, good = scored.decisions, ~scored.batch.bad

    def spread(values: np.ndarray, filler: float = 0) -> np.ndarray:
        every = np.full((len(good), *values.shape[1:]), filler, values.dtype)
        every[good] = values
        return every

    answers = np.where(decisions.uncertain, -1, decisions.answers)
    columns: list[Cells] = [TextColumn(spread(answers, -1), [*classes, ""])]
    blocks: list[Floats | None] = [decisions.posterior if proba else None, decisions.log_density, decisions.typicality]
    for block in blocks:
        columns += [] if block is None else list(spread(block, np.nan).reshape(len(good), -1).T)
    if decisions.sets is not None:
        codes, texts = _sets(decisions.sets, classes)
        columns.append(TextColumn(spread(codes, -1), [*texts, ""]))
    if why:
        columns += why.columns(scored)
    if status:
        columns.append(TextColumn(spread(np.select([decisions.novel, decisions.uncertain], [1, 2], 3)), STATUSES))
    return columns


def _sets(sets: Mask, classes: list[str]) -> tuple[np.ndarray, list[str]]:
    first, codes = distinct_rows(sets.astype(float))
    return codes, [json.dumps([classes[c] for c in np.flatnonzero(row)], ensure_ascii=False) for row in sets[first]]
