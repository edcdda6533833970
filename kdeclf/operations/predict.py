"""An answer for every row, in the columns that `predict` writes."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.threads import Map
from kdeclf.options.target import require_goal
from kdeclf.scoring.batches import Scored, score_batches, scoring_batches, scoring_request
from kdeclf.scoring.neighbours import Nearest
from kdeclf.scoring.reasons import reason_columns
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.table import Request, Table

MOST_LISTED = 100
NEIGHBOUR = {"": "text", "_label": "text", "_similarity": "number"}
STATUSES = ["bad-row", "novel", "uncertain", "ok"]


@dataclass(frozen=True)
class Predictions:
    columns: list[tuple[str, str]]
    """Each one's name, and whether it is "text", "number", "typed" as in its source, or a "list" as JSON text."""
    batches: Iterator[list[Cells]]
    """For each batch of rows, the columns. Numbers are NaN in a bad row."""
    kinds: Counter[bool]
    """Of the rows so far, how many were unfamiliar (True) and familiar."""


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
    """`keep` names the input columns to copy; None copies all. Unless the output takes `lists`, tags are joined."""
    policy, tags = decider.policy, decider.model.tags
    classes, separator = decider.model.labels, tags.separator if tags and not lists else None
    for name, count in (("reasons", reasons), ("neighbours", neighbours)):
        if not (isinstance(count, Integral) and 0 <= count <= MOST_LISTED):
            raise OptionError(f"{option(name, count)} is out of range. Give a whole number up to {MOST_LISTED}.")
    if not reasons:
        require_goal(decider.target)
    if neighbours:
        decider.model.require_cases("name neighbours", every=True)
    status = policy.min_confidence is not None or policy.novelty or table.options.skip_bad_rows
    added = {
        **answer_names(classes, policy, proba, bool(tags and lists)),
        **{f"reason_{place + 1}": "text" for place in range(reasons)},
        **{f"neighbour_{place + 1}{end}": kind for place in range(neighbours) for end, kind in NEIGHBOUR.items()},
        **({"status": "text"} if status else {}),
    }
    kept = kept_positions(table, keep, added)
    kept_names = [table.names[position] for position in kept]
    nearest = Nearest.of(decider.model) if neighbours else None
    keys, kinds = [f" {position}" for position in kept], Counter[bool]()

    def request_for(part: Table) -> Request:
        places: list[int | None] = list(kept)
        own, request = list(part.names), scoring_request(part, decider.model)
        if part.names != table.names:
            part.expect([name for name in kept_names if name])
            found = part.locate([name for name in kept_names if name], "to keep")
            places = [
                found.get(name, position if part.names[position : position + 1] == [""] else None)
                for position, name in zip(kept, kept_names, strict=True)
            ]
            lost = [name for position, name in enumerate(own) if name and position not in places]
            if keep is None and lost:
                raise DataError(
                    f"{part.name} has {listed(lost)}, which the first file lacks.\nList the columns to copy in --keep."
                )
        copied = {key: place for key, place in zip(keys, places, strict=True) if place is not None}
        return replace(request, copied=copied)

    def columns(scored: Scored) -> list[Cells]:
        unfamiliar = int(scored.decisions.unfamiliar.sum())
        kinds.update({True: unfamiliar, False: len(scored.decisions.answers) - unfamiliar})
        blank = TextColumn(np.zeros(len(scored.batch), int), [""])
        copies = [as_text(scored.batch.cells.get(key, blank)) for key in keys]
        good = ~scored.batch.bad
        found = [*copies, *answer_columns(scored.decisions, good, classes, policy, proba, separator)]
        found += reason_columns(decider, scored, reasons) if reasons else []
        found += _neighbour_columns(scored, decider.model, nearest, neighbours) if nearest else []
        return found + ([status_column(scored.decisions, good)] if status else [])

    batches = scoring_batches(table, decider.model, request_for)
    scored = score_batches(batches, decider, table.options.skip_bad_rows, mapper)
    return Predictions([*((name, "typed") for name in kept_names), *added.items()], map(columns, scored), kinds)


def kept_positions(table: Table, keep: Sequence[str] | None, added: Collection[str]) -> list[int]:
    found = table.locate(keep or (), f"for {option('keep')}")
    kept = list(range(len(table.names))) if keep is None else [found[name] for name in dict.fromkeys(keep)]
    if clash := [table.names[position] for position in kept if table.names[position] in added]:
        raise DataError(
            f"{table.name}: the kept column {listed(clash)} collides with an output column.\n"
            "Rename it, or list only the other columns in --keep."
        )
    return kept


def answer_names(classes: list[str], policy: Policy, proba: bool, lists: bool) -> dict[str, str]:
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
    """The good rows' values among all rows."""
    every = np.full((len(good), *values.shape[1:]), filler, values.dtype)
    every[good] = values
    return every


def answer_columns(
    decisions: Decisions, good: Mask, classes: list[str], policy: Policy, proba: bool, separator: str | None = None
) -> list[Cells]:
    answers, names = (
        _sets(decisions.answers > 0, classes, separator) if decisions.answers.ndim > 1 else (decisions.answers, classes)
    )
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
    return TextColumn(spread(np.select([decisions.novel, decisions.uncertain], [1, 2], 3), good, 0), STATUSES)


def _neighbour_columns(scored: Scored, model: Model, nearest: Nearest, count: int) -> Iterator[Cells]:
    (found, _, similarities), good = nearest.find(scored.queries, count), ~scored.batch.bad
    cases = model.require_cases("name neighbours", every=True)
    labels = model.tags.shown_sets if model.tags else model.classes
    for rows, similarity in zip(spread(found, good, -1).T, spread(similarities, good, np.nan).T, strict=True):
        names = cases.names(rows[rows >= 0])
        yield TextColumn(spread(names.codes, rows >= 0, -1), [*names.texts, ""])
        yield TextColumn(np.where(rows >= 0, cases.labels[rows], -1), [*labels, ""])
        yield similarity


def _sets(sets: Mask, classes: list[str], separator: str | None = None) -> tuple[np.ndarray, list[str]]:
    first, codes = distinct_rows(sets.astype(float))
    spelled = separator.join if separator else partial(json.dumps, ensure_ascii=False)
    return codes, [spelled([classes[c] for c in np.flatnonzero(row)]) for row in sets[first]]
