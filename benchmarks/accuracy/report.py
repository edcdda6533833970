"""Figures as the Markdown tables that the docs hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.accuracy.catalogue import README_COLUMNS, Suite
from benchmarks.accuracy.scores import Score


@dataclass(frozen=True)
class Result:
    """One table's scores, in the order of its suite's classifiers."""

    table: str
    shape: tuple[int, int]
    scores: list[Score]


def markdown(header: Sequence[str], *rows: Sequence[str]) -> str:
    top, *body = ("|" + "".join(f" {cell} |" if cell else " |" for cell in row) for row in (header, *rows))
    return "\n".join([top, "|---" * len(header) + "|", *body])


def suite_table(suite: Suite, results: list[Result]) -> str:
    names = [classifier.name for classifier in suite.classifiers]
    # A mean of fewer tables must not pass for the published one.
    mean = "mean" if len(results) == len(suite.tables) else f"mean ({len(results)} of {len(suite.tables)} tables)"
    means = _cells(_means(results))
    if suite.headline is None:
        errors, losses = means[: len(names)], means[len(names) :]
        return markdown(["", *names], [f"{mean} error %", *errors], [f"{mean} log loss", *losses])
    by = " \N{MULTIPLICATION SIGN} "
    return markdown(
        ["table", f"rows{by}features", f"error %: {names[0]}", *names[1:], f"log loss: {names[0]}", *names[1:]],
        *([result.table, by.join(f"{size:,}" for size in result.shape), *_cells(result.scores)] for result in results),
        [f"**{mean}**", "", *(f"**{cell}**" for cell in means)],
    )


def readme_table(measured: dict[Suite, list[Result]]) -> str:
    rows = []
    for suite, results in measured.items():
        means = dict(zip(suite.classifiers, _means(results), strict=True))
        cells = [
            " / ".join(_cells([means[each]])) if each in means else "not measured" for each in README_COLUMNS.values()
        ]
        rows.append([f"{len(results)} {suite.headline}", *cells])
    return markdown(["mean error % / log loss", *README_COLUMNS], *rows)


def _means(results: list[Result]) -> list[Score]:
    return [Score(*mean) for mean in np.mean([result.scores for result in results], axis=0)]


def _cells(scores: list[Score]) -> list[str]:
    return [f"{score.error:.2f}" for score in scores] + [f"{score.log_loss:z.3f}" for score in scores]
