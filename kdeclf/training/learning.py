"""In this stage each column learns what needs no labels: its levels, its median, its range or its topics."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Column, Feature
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.errors import DataError
from kdeclf.messages.wording import joined, option, quoted
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.tables.names import folded
from kdeclf.tables.vectors import Vectors
from kdeclf.training.table import TrainingTable


def learn_columns(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with each feature fitted to its values. A feature that never varies is left out."""
    rows = table.rows
    if auto and rows.pool:
        table = with_topics(table)
    schema = replace(table.schema, columns=tuple(_fitted(column, rows) for column in table.schema.columns))
    if not schema.used:
        reasons = joined(f"{quoted(each.name)} ({each.role})" for each in schema.columns) or "there is no other column"
        raise DataError(
            f"{rows.source} has no usable feature column: {reasons}.\n"
            f"Add columns that vary, or name ids and dates in {option('features')} to use them anyway."
        )
    return replace(table, schema=in_order_of_cells(schema, rows.with_one_label()))


def in_order_of_cells(schema: Schema, rows: Rows) -> Schema:
    """Return the schema with its features ordered by their cells, so that their names and positions cannot matter."""
    shares = rows.counts / rows.counts.sum()
    labels = rows.labels - shares @ rows.labels

    def rank(feature: Feature) -> tuple[float, float]:
        values = rows.columns[feature.name]
        if isinstance(values, TextColumn):
            levels = values.respelled(list(map(folded, values.texts))).codes
            sizes = np.bincount(levels, shares)
            numbers = (np.bincount(levels, shares * labels) / sizes.clip(1e-300))[levels]
            evenness = float(sizes @ sizes)
        else:
            numbers = values.values[:, 0] if isinstance(values, Vectors) else np.asarray(values)
            evenness = 0.0
        known = np.isfinite(numbers)
        centred = np.where(known, numbers - np.average(numbers[known], weights=shares[known]), 0)
        centred /= max(np.abs(centred).max(), 1e-300)
        standard = centred / max(float(shares @ np.square(centred)) ** 0.5, 1e-300)
        # The correlation with the label's number comes first, and the column's shape settles a tie.
        correlation = abs(float(shares @ (standard * labels)))
        shape = evenness or float(shares @ np.abs(standard))
        return -round(correlation, 6), round(shape, 6)

    by_name = replace(schema, order=()).features
    return replace(schema, order=tuple(feature.name for feature in sorted(by_name, key=rank)))


def _fitted(column: Column, rows: Rows) -> Column:
    if isinstance(column, Codes) and rows.label_sep:
        # Codes count their levels by class, and a row of tags has no one class.
        column = Categories(column.name, column.role, declared=column.declared, apart=column.apart)
    return column.fitted(rows.columns[column.name], rows.counts) if isinstance(column, Feature) else column


def with_topics(table: TrainingTable) -> TrainingTable:
    """Return the table with topics for each text that has no encoder. They come from all rows, labelled or not."""
    row_sets = [table.rows, table.rows.pool] if table.rows.pool else [table.rows]
    texts = [text for text in table.schema.of_kind(Text) if not (text.encoder or text.topics)]
    learned = (text.with_topics([as_text(rows.columns[text.name]) for rows in row_sets]) for text in texts)
    return replace(table, schema=table.schema.with_columns(learned))
