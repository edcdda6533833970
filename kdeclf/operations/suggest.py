"""This module runs one round of labelling: it picks the rows to label next, and measures the labels so far."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.decisions import Decider
from kdeclf.model.policy import Policy
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import spans
from kdeclf.operations.describe import describe_model
from kdeclf.options.columns import CHOSEN, DRAW, OWN, RANDOM, SKIP, ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.text import trimmed
from kdeclf.rows.rows import UNLABELLED
from kdeclf.rows.ties import Ties
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.names import unescaped
from kdeclf.tables.table import Table
from kdeclf.training.fit import fit_model
from kdeclf.training.labelling import with_classes
from kdeclf.training.learning import learn_columns, with_topics
from kdeclf.training.picking import pick
from kdeclf.training.reading import parse_table, with_encoder
from kdeclf.training.request import training_request
from kdeclf.training.roles import DRAW_KEY
from kdeclf.training.table import TrainingTable

PICK = f"{OWN}pick"
SUGGESTION = f"{OWN}suggestion"
FEWEST_LABELS = 10
"""With fewer labels than this, no model is fitted and no class is suggested."""


@dataclass(frozen=True)
class Sheet:
    """A sheet is the table that `suggest` writes, with the figures that it prints."""

    order: Ints
    """These are the positions of all the table's rows, with the picked ones first."""
    columns: list[tuple[str, TextColumn]]
    """These are the input's columns, except those that `suggest` rewrites. They are in the table's order."""
    added: dict[str, TextColumn]
    """These are the columns that `suggest` writes, by name. They are in the table's order too."""
    figures: dict[str, Any]


def suggest_rows(source: Table, named: ColumnOptions, options: FitOptions, count: int) -> Sheet:
    """Return the table as a sheet, with `count` rows picked for labelling."""
    if not (isinstance(count, Integral) and count >= 1):
        raise OptionError(f"{option('rows', count)} is out of range. Give a whole number from 1 up.")
    if named.blank_label not in (None, SKIP):
        raise OptionError(f"suggest picks among the rows with a blank label, so it takes no {option('blank_label')}.")
    named, request = training_request(source, replace(named, blank_label=SKIP), need_label=False)
    names = enumerate(source.names)
    copied = {Key(name, Purpose.COPY, place): place for place, name in names if name not in (PICK, SUGGESTION, DRAW)}
    batch = source.whole(replace(request, copied=copied))
    columns = [(key.name, as_text(batch.cells.pop(key))) for key in copied if key in batch.cells]
    blank = TextColumn(np.zeros(len(batch), int), [""])
    added = {} if named.label in source.names else {named.label: blank}
    batch.cells.setdefault(Key(named.label, Purpose.LABEL), blank)
    draws = as_text(batch.cells.get(DRAW_KEY, blank)).map(str, object)

    table = parse_table(batch, source, named, auto=True, every=True)
    if table.schema.label_sep:
        raise OptionError(
            f"suggest is for one label a row, not tags. Pass {option('label_sep', 'none')} if these are such."
        )
    table = with_topics(with_encoder(table, options.encoder))
    positions = np.asarray(table.rows.positions)
    known = table.rows.labels != UNLABELLED
    # A row that was picked and left without a label goes back among the others.
    draws[np.setdiff1d(np.arange(len(batch)), positions[known])] = ""
    rounds = np.array(list(map(_round_of, draws[positions])), int)

    figures = {"rows": len(batch), "labelled": int(known.sum()), "held_out": None, "gain": None}
    suggestions = np.full(len(batch), "", object)
    sureness = None
    if known.sum() >= FEWEST_LABELS and len(np.unique(table.rows.labels[known])) > 1:
        suggestions[positions], sureness, measured = _measured(table, options, rounds)
        suggestions = _as_escaped(suggestions, batch.text(Key(named.label, Purpose.LABEL)))
        figures |= measured
    tests = np.array([RANDOM in text for text in draws[positions]], bool)
    picked, at_random = pick(table.rows, learn_columns(table, True).schema, count, sureness, tests, options.seed)
    picked = positions[picked]

    marks = np.full(len(batch), "", object)
    marks[picked] = [str(place + 1) for place in range(len(picked))]
    draws[picked] = [f"{RANDOM if each else CHOSEN} {rounds.max(initial=0) + 1}" for each in at_random]
    for name, cells in ((PICK, marks), (SUGGESTION, suggestions), (DRAW, draws)):
        added[name] = TextColumn.of(cells.tolist())
    order = np.append(picked, np.setdiff1d(np.arange(len(batch)), picked))
    return Sheet(order, columns, added, figures | {"picked": len(picked)})


def _as_escaped(suggestions: NDArray[np.object_], labels: TextColumn) -> NDArray[np.object_]:
    """Return the suggestions with an apostrophe wherever the sheet's labels have one, so that no formula comes back."""
    escaped = {unescaped(text): text for text in map(trimmed, labels.texts) if unescaped(text) != text}
    return np.array([escaped.get(text, text) for text in suggestions], object)


def _round_of(draw: str) -> int:
    """Return the number of the round in a cell of the draw column, or 0 if it has none."""
    number = re.search(r"\d{1,6}", draw)
    return int(number[0]) if number else 0


def _measured(table: TrainingTable, options: FitOptions, rounds: Ints) -> tuple[list[str], Floats, dict[str, Any]]:
    """Return each row's likeliest class, its lead in probability over the next class, and the held-out figures."""
    rows = table.rows
    model = fit_model(with_classes(table), options)
    decider = Decider(model, Policy())
    answers = np.empty(len(rows), int)
    leads = np.empty(len(rows))
    for span in spans(len(rows), 8192):
        part = rows.take(np.arange(len(rows))[span])
        decisions = decider.decide(model.queries(part.columns, Ties(part.groups, part.times), len(part)))
        answers[span] = decisions.answers
        leads[span] = np.diff(np.sort(decisions.posterior, axis=1)[:, -2:])[:, 0]
    held_out = describe_model(model)["held_out"]
    gain = None
    if held_out and rounds.max() > 1 and rows.chosen is not None:
        # Both models are tested on the same random rows, so that most of their luck cancels.
        earlier = replace(rows, labels=np.where((rounds == rounds.max()) & rows.chosen, UNLABELLED, rows.labels))
        # Without the last batch there may be too little to fit. The first fit has given the table's warnings.
        with suppress(DataError), notices.listening(notices.Listener()):
            before = describe_model(fit_model(with_classes(replace(table, rows=earlier)), options))["held_out"]
            gain = before and held_out["accuracy"] - before["accuracy"]
    return [model.labels[answer] for answer in answers], leads, {"held_out": held_out, "gain": gain}
