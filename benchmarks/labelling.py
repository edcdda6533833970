"""What chosen labels are worth beside random ones, and whether the printed interval holds."""

from pathlib import Path

import numpy as np

from benchmarks.accuracy import catalogue
from benchmarks.accuracy.tables import MissingTable, Rows
from benchmarks.measure import header, row
from benchmarks.promises import split
from kdeclf import KDEClassifier, suggest

BATCH, ROWS = 150, 4000


def rounds(train: Rows, test: Rows, counts: tuple[int, ...], seed: int, **options: object) -> list[list[float]]:
    """At each count of labels: error % with random rows alone, with chosen ones, and whether the interval held."""
    train = train.take(np.random.default_rng(seed).permutation(len(train.labels))[:ROWS])
    sheet, found = train.features, []
    for labels in range(BATCH, max(counts) + 1, BATCH):
        sheet = suggest(sheet, "label", BATCH, seed=seed, **options)
        sheet.loc[sheet.index[:BATCH], "label"] = train.labels[sheet.index[:BATCH]]
        if labels in counts:
            first = train.take(np.arange(labels))
            plain = KDEClassifier(**options).fit(first.features, first.labels).score(test.features, test.labels)
            model = KDEClassifier(**options).fit(sheet.drop(columns="label"), sheet.label)
            right, told = model.score(test.features, test.labels), model.describe()["held_out"]
            found.append([100 - 100 * plain, 100 - 100 * right, told["accuracy_low"] <= right <= told["accuracy_high"]])
    return found


def labelling(folder: Path) -> None:
    """error % after batches of 150 labels; on banking, the mean of three seeds"""
    header("table", "labels", "random", "chosen", "interval held")
    for table in (catalogue.TEXTS[0], *catalogue.EXPORTS):
        counts, seeds = ((150, 300, 600), 3) if table.name == "banking" else ((300,), 1)
        try:
            found = np.mean([rounds(*split(table), counts, seed) for seed in range(seeds)], axis=0)
        except MissingTable as error:
            print(error)
            continue
        for count, figures in zip(counts, found, strict=True):
            row(table.name, count, *map(float, figures))
