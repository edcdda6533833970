"""`auto` beside the peers of docs/accuracy.md, on its tables. $FOLDER holds those that no package has."""

import os
import time
from pathlib import Path

from benchmarks.accuracy import catalogue
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.tables import MissingTable
from benchmarks.measure import header, row


def maps(folder: Path) -> None:
    """fit and scoring together from Python, on text against n-grams and on long tables against CatBoost"""
    header("table", "seconds", "peer", "times faster")
    for tables, peer in ((catalogue.TEXTS[:1], catalogue.NGRAMS), (catalogue.LONG, catalogue.CATBOOST)):
        for table in tables:
            try:
                rows, seconds = table.load(Path(os.environ.get("FOLDER", "."))), []
            except MissingTable as error:
                print(error)
                continue
            for classifier in (catalogue.AUTO, peer):
                start = time.perf_counter()
                score(classifier.classify, rows, table.split(rows.labels))
                seconds.append(time.perf_counter() - start)
            row(table.name, *seconds, seconds[1] / seconds[0])
