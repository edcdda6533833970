"""An answer for every row, in the columns that `predict` writes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.operations.reasons import Reasons
from kdeclf.operations.scoring import Mapper, Scored, score_batches, scoring_request
from kdeclf.tables.cells import Cells, TextColumn
from kdeclf.tables.table import Table

MOST_REASONS = 100
STATUSES = ["bad-row", "novel", "uncertain", "ok"]


@dataclass(frozen=True)
class Predictions:
    names: list[str]
    batches: Iterator[list[Cells]]
    """For each batch of rows, one column per name. Numbers are NaN in a bad row."""


def predict_table(
    table: Table,
    decider: Decider,
    keep: Sequence[str] | None = (),
    proba: bool = True,
    mapper: Mapper | None = None,
    reasons: int = 0,
) -> Predictions:
    """`keep` names the input columns to copy; None copies all."""
    policy, classes, request = decider.policy, decider.model.classes, scoring_request(table, decider.model)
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
    names = [
        "prediction",
        *(f"p_{label}" for label in classes if proba),
        *(f"logdens_{label}" for label in classes if policy.log_density),
        *["typicality"] * policy.novelty,
        *["set"] * (policy.coverage is not None),
        *(f"reason_{place + 1}" for place in range(reasons)),
        *["status"] * status,
    ]
    kept_names = [table.names[position] for position in kept]
    if clash := [name for name in kept_names if name in names]:
        raise DataError(
            f"{table.name}: the kept column {listed(clash)} collides with an output column.\n"
            "Rename it, or list only the other columns in --keep."
        )
    why = Reasons(decider, reasons) if reasons else None
    copied = {f" {position}": position for position in kept}
    scored = score_batches(table.batches(request.plus({}, copied)), decider, table.options.skip_bad_rows, mapper)
    batches = (
        [*map(each.batch.cells.__getitem__, copied), *_answer_columns(each, classes, proba, status, why)]
        for each in scored
    )
    return Predictions([*kept_names, *names], batches)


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
