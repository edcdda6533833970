"""The columns that `predict` writes."""

import json
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from kdeclf.arrays import Floats, Mask
from kdeclf.decisions import Decider
from kdeclf.errors import DataError, listed
from kdeclf.hashing import distinct_rows
from kdeclf.scoring import Mapper, Scored, locate_features, score_table
from kdeclf.tables.batch import Cells, Words
from kdeclf.tables.reader import Table
from kdeclf.tables.writer import CsvWriter

STATUSES = ["bad-row", "novel", "uncertain", "ok"]


def write_predictions(
    table: Table,
    decider: Decider,
    stream: BinaryIO,
    *,
    keep: Sequence[str] | None,
    proba: bool,
    escape_formulas: bool,
    mapper: Mapper | None,
) -> None:
    """`keep` names the input columns to copy; None copies all."""
    policy, classes = decider.policy, decider.model.classes
    features = locate_features(table, decider.model.schema, has_label=False)
    if keep is None:
        kept = list(range(len(table.names)))
    else:
        found = table.locate(keep, "for --keep")
        kept = [found[name] for name in dict.fromkeys(keep)]
    status = policy.min_confidence is not None or policy.novelty or table.options.skip_bad_rows
    names = [
        "prediction",
        *(f"p_{label}" for label in classes if proba),
        *(f"logdens_{label}" for label in classes if policy.log_density),
        *["typicality"] * policy.novelty,
        *["set"] * (policy.coverage is not None),
        *["status"] * status,
    ]
    kept_names = [table.names[position] for position in kept]
    if clash := [name for name in kept_names if name in names]:
        raise DataError(
            f"{table.name}: the kept column {listed(clash)} collides with an output column.\n"
            "Rename it, or list only the other columns in --keep."
        )
    writer = CsvWriter(stream, [*kept_names, *names], escape_formulas)
    # Column names are trimmed, so these keys cannot be a feature's.
    words = {f" {position}": position for position in kept}
    for scored in score_table(table, decider, features, words, mapper=mapper):
        columns = _answer_columns(scored, classes, proba, status)
        writer.write([*(scored.batch.words[key] for key in words), *columns], scored.batch.bad)
    writer.finish()


def _answer_columns(scored: Scored, classes: list[str], proba: bool, status: bool) -> list[Cells]:
    decisions, good = scored.decisions, ~scored.batch.bad

    def spread(values: np.ndarray, filler: float = 0) -> np.ndarray:
        every = np.full((len(good), *values.shape[1:]), filler, values.dtype)
        every[good] = values
        return every

    answers = np.where(decisions.uncertain, -1, decisions.answers)
    columns: list[Cells] = [Words(spread(answers, -1), [*classes, ""])]
    blocks: list[Floats | None] = [
        decisions.posterior if proba else None,
        decisions.log_density,
        decisions.typicality,
    ]
    for block in blocks:
        columns += [] if block is None else list(spread(block).reshape(len(good), -1).T)
    if decisions.sets is not None:
        codes, texts = _sets(decisions.sets, classes)
        columns.append(Words(spread(codes, -1), [*texts, ""]))
    if status:
        columns.append(Words(spread(np.select([decisions.novel, decisions.uncertain], [1, 2], 3)), STATUSES))
    return columns


def _sets(sets: Mask, classes: list[str]) -> tuple[np.ndarray, list[str]]:
    first, codes = distinct_rows(sets.astype(float))
    return codes, [json.dumps([classes[c] for c in np.flatnonzero(row)], ensure_ascii=False) for row in sets[first]]
