"""This makes the columns of `--reasons`: for each row, the cells that pushed it furthest toward its answer."""

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.history import History
from kdeclf.columns.text import Text
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.scoring.batches import Scored
from kdeclf.scoring.cell_words import cells_to_show, detail
from kdeclf.scoring.history_words import last_time_text
from kdeclf.scoring.pushes import column_pushes, lead
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.keys import Key

LONGEST_VALUE = 60


def reason_columns(decider: Decider, scored: Scored, count: int) -> list[TextColumn]:
    """Return `count` columns of "column=value", the strongest reason first. A cell is empty where no more columns push.

    With tags, the reasons are for the positive tag, or else for each row's likeliest.
    """
    model = decider.model
    good = np.flatnonzero(~scored.batch.bad)
    codes = np.zeros((len(scored.batch), count), int)
    texts = [""]
    sources = model.schema.placed_with_histories
    for tag, explained in _rows_by_tag(decider, scored.decisions).items():
        head = decider.heads[tag or 0]
        queries = scored.queries.take(explained)
        decisions = scored.decisions if tag is None else head.decide(queries)
        toward, rival = _sides(decisions, head.positive)
        order = _strongest(decider, tag, queries.matrix, decisions, toward, rival)[:, :count]
        for position in np.unique(order[order >= 0]).tolist():
            which, places = np.nonzero(order == position)
            rows = good[explained][which]
            if position == len(sources):
                reasons = TextColumn(np.zeros(len(rows), int), [_precedents_text(model)])
            elif isinstance(source := sources[position][0], History):
                reasons = _history_texts(model, source, queries.matrix[np.ix_(which, sources[position][1])])
            else:
                reasons = _cell_texts(source, scored, rows, toward[which], rival[which], tag)
            codes[rows, places] = len(texts) + reasons.codes
            texts += reasons.texts
    return [TextColumn(place, texts)[np.arange(len(place))] for place in codes.T]


def _rows_by_tag(decider: Decider, decisions: Decisions) -> dict[int | None, Mask]:
    """Return a mask of the rows that each tag's head explains, by its position.

    The one head of a label goes by None.
    """
    every_row = np.ones(len(decisions.answers), bool)
    if not len(every_row):
        return {}
    if not decider.model.has_tags:
        return {None: every_row}
    if decider.positive is not None:
        # No column pushes toward a tag that is always answered.
        return {decider.positive: every_row} if decider.positive < len(decider.heads) else {}
    tags = decider.likeliest_tags(decisions)
    return {tag: tags == tag for tag in np.unique(tags).tolist()}


def _sides(decisions: Decisions, positive: int | None) -> tuple[Ints, Ints]:
    """Return the class that each row's reasons speak for, and the likeliest other one."""
    toward = decisions.answers if positive is None else np.full(len(decisions.answers), positive)
    others = decisions.log_posterior.clip(-1e300)
    others[np.arange(len(toward)), toward] = -np.inf
    return toward, others.argmax(axis=1)


def _strongest(
    decider: Decider, tag: int | None, matrix: Floats, decisions: Decisions, toward: Ints, rival: Ints
) -> Ints:
    """Return each row's features from the strongest push down, and then -1 for those that do not push toward its class.

    The position after the features and the histories stands for the labels of the row's group or copies.
    """
    precedents = lead(decisions.posterior, toward, rival) - lead(decisions.posterior_by_cells, toward, rival)
    pushes = np.column_stack([column_pushes(decider, tag, matrix, decisions, toward, rival), precedents.round(9)])
    order = np.argsort(-pushes, axis=1, kind="stable")
    order[np.take_along_axis(pushes, order, axis=1) <= 0] = -1
    return order


def _cell_texts(feature: Feature, scored: Scored, rows: Ints, toward: Ints, rival: Ints, tag: int | None) -> TextColumn:
    """Return "column=value" for these rows of the batch. A text shows the words that counted, if it has any."""
    values = scored.columns[feature.name]
    cells = cells_to_show(feature, scored.batch.cells[Key(feature.name)], values)
    spelled = as_text(cells[rows], "{:.12g}".format)
    if isinstance(feature, Text) and feature.informative:
        details = (detail(feature, values, row, toward[at], rival[at], tag) for at, row in enumerate(rows))
        spelled = TextColumn.of([words or spelled.at(at) for at, words in enumerate(details)])
    return TextColumn(spelled.codes, [f"{feature.name}={_short(text)}" for text in spelled.texts])


def _history_texts(model: Model, history: History, encoded: Floats) -> TextColumn:
    return TextColumn.of([f"{history.name}={last_time_text(model, history, row)}" for row in encoded])


def _precedents_text(model: Model) -> str:
    shared = []
    if model.router.known_groups:
        shared.append(str(model.schema.roles.group))
    if model.router.known_rows:
        shared.append("cells")
    return f"(training rows with the same {' or '.join(shared)})"


def _short(text: str) -> str:
    text = " ".join(text.split()) or "(missing)"
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 3] + "..."
