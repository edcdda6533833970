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
    titles = ["error %", "log loss", "AUC"][: 3 if any(means[2 * len(names) :]) else 2]
    width = len(titles) * len(names)
    if suite.headline is None:
        rows = ([f"{mean} {title}", *means[at * len(names) :][: len(names)]] for at, title in enumerate(titles))
        return markdown(["", *names], *rows)
    by = " \N{MULTIPLICATION SIGN} "
    return markdown(
        ["table", f"rows{by}features", *(name for title in titles for name in (f"{title}: {names[0]}", *names[1:]))],
        *(
            [result.table, by.join(f"{size:,}" for size in result.shape), *_cells(result.scores)[:width]]
            for result in results
        ),
        [f"**{mean}**", "", *(cell and f"**{cell}**" for cell in means[:width])],
    )


def readme_table(measured: dict[Suite, list[Result]]) -> str:
    rows = []
    for suite, results in measured.items():
        means = dict(zip(suite.classifiers, _means(results), strict=True))
        cells = [in_one_cell(means[each]) if each in means else "not measured" for each in README_COLUMNS.values()]
        rows.append([f"{len(results)} {suite.headline}", *cells])
    return markdown(["mean error % / log loss / two-class AUC", *README_COLUMNS], *rows)


def in_one_cell(score: Score) -> str:
    return " / ".join(filter(None, _cells([score])))


def _means(results: list[Result]) -> list[Score]:
    """AUC's is over the tables that have one."""
    figures = np.array([result.scores for result in results])
    aucs = np.ma.masked_invalid(figures[..., 2]).mean(axis=0).filled(np.nan)
    return [Score(*mean) for mean in np.column_stack([figures[..., :2].mean(axis=0), aucs])]


def _cells(scores: list[Score]) -> list[str]:
    aucs = ["" if np.isnan(score.auc) else f"{score.auc:.4f}" for score in scores]
    return [f"{score.error:.2f}" for score in scores] + [f"{score.log_loss:z.3f}" for score in scores] + aucs
