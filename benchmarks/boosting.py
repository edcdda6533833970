"""What `auto` costs from Python, as multiples of what CatBoost costs. Both are at their defaults."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier

import kdeclf
from benchmarks.accuracy import trees
from benchmarks.accuracy.tables import Rows
from benchmarks.fitting import training_tables
from benchmarks.measure import header, in_turn, row

BATCHES = {"50,000 rows": (50_000, 1), "100 rows": (100, 20), "10 rows": (10, 50)}
"""The rows in each kind of batch, and how many calls are timed together."""
RECORDS = 100

_MEMORY_METER = """
import json, mmap, sys
from kdeclf import load

def resident():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * mmap.PAGESIZE

before = resident()
model = load(sys.argv[1])
model.predict_proba(json.loads(sys.argv[2]))
print(resident() - before)
"""


def _cpu_seconds(calls: list[Callable[[], object]]) -> float:
    """Returns the processor time of these calls, in all threads."""
    start = time.process_time()
    for call in calls:
        call()
    return time.process_time() - start


def _ratio(ours: list[Callable[[], object]], theirs: list[Callable[[], object]], rounds: int = 5) -> float:
    our_time, their_time = in_turn(partial(_cpu_seconds, ours), partial(_cpu_seconds, theirs), rounds=rounds)
    return our_time / their_time


def _peer(categories: list[str]) -> CatBoostClassifier:
    return CatBoostClassifier(cat_features=categories, silent=True, allow_writing_files=False)


def _recombined(features: pd.DataFrame, count: int) -> pd.DataFrame:
    """Returns new rows, with each cell drawn from its column. Copies of whole rows could be scored just once."""
    rng = np.random.default_rng(0)
    return features.apply(lambda column: column.sample(count, replace=True, random_state=rng, ignore_index=True))


def _record_ratio(
    model: kdeclf.KDEClassifier, rows: pd.DataFrame, peer: CatBoostClassifier, prepared: pd.DataFrame
) -> float:
    """Returns the cost of the first rows as dicts, against that of the same rows as the peer's one-row frames."""
    ours = [partial(model.predict_proba, record) for record in rows.head(RECORDS).to_dict("records")]
    theirs = [partial(peer.predict_proba, prepared.iloc[[position]]) for position in range(RECORDS)]
    return _ratio(ours, theirs)


def _added_megabytes(path: Path, record: dict) -> float:
    """Returns what a new process grows by when it loads the model and answers once. It is NaN except on Linux."""
    if sys.platform != "linux":
        return np.nan
    return int(subprocess.check_output([sys.executable, "-c", _MEMORY_METER, path, json.dumps(record)])) / 1e6


def _figures(path: Path, label: str, folder: Path) -> dict[str, float]:
    """Returns the ratios for one training table, and the memory that its model takes."""
    features = pd.read_csv(path)
    labels = features.pop(label)
    categories = features.select_dtypes(exclude="number").columns.tolist()
    # CatBoost refuses a gap in a category.
    features = features.astype(dict.fromkeys(categories, object)).fillna(dict.fromkeys(categories, "(blank)"))
    model = kdeclf.KDEClassifier()
    peer = _peer(categories)
    fit_ratio = _ratio([partial(model.fit, features, labels)], [partial(peer.fit, features, labels)], rounds=1)

    figures = {}
    new = _recombined(features, max(count for count, _ in BATCHES.values())).infer_objects()
    for name, (count, calls) in BATCHES.items():
        batch = new.head(count)
        ours = [partial(model.predict_proba, batch)] * calls
        theirs = [partial(peer.predict_proba, batch)] * calls
        figures[name] = _ratio(ours, theirs)
    figures["one record"] = _record_ratio(model, new, peer, new)

    our_file = folder / "model.pkl"
    their_file = folder / "peer.cbm"
    model.save(our_file)
    peer.save_model(their_file)
    first = new.head(1)
    (record,) = first.to_dict("records")
    figures["load and answer"] = _ratio(
        [lambda: kdeclf.load(our_file).predict_proba(record)],
        [lambda: CatBoostClassifier().load_model(their_file).predict_proba(first)],
    )
    figures["file size"] = our_file.stat().st_size / their_file.stat().st_size
    figures["fit"] = fit_ratio
    figures["memory added, MB"] = _added_megabytes(our_file, record)
    figures["memory over own file's size"] = figures["memory added, MB"] / (our_file.stat().st_size / 1e6)
    return figures


def _tickets(count: int) -> Rows:
    """Returns support tickets of three kinds, each with a text, two dates as text, numbers and categories."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=count)
    words = ["".join(rng.choice(list("aeioubdklmnprst"), rng.integers(3, 9))) for _ in range(900)]
    opened = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.sort(rng.integers(700 * 86400, size=count)), "s")
    joined = opened - pd.to_timedelta(rng.integers(1000, size=count) + 200 * kinds, "D")
    features = pd.DataFrame(
        {
            "opened": opened.strftime("%Y-%m-%d %H:%M:%S"),
            "joined": joined.strftime("%Y-%m-%d"),
            "subject": [" ".join(rng.choice(words[50 * kind : 800 + 50 * kind], 10)) for kind in kinds],
            "channel": rng.choice(["mail", "phone", "chat"], count),
            "plan": np.array(["free", "basic", "team", "site"])[kinds + rng.integers(2, size=count)],
            "spent": rng.lognormal(3 + kinds / 2).round(2),
            "seats": rng.poisson(4 + kinds),
        }
    )
    return Rows(features, pd.Series(kinds), times=("opened", "joined"), texts=("subject",))


def _text_record_ratio() -> float:
    """Returns the cost of a record with text and dates. The peer is given them as numbers, which is not timed."""
    tickets = _tickets(3000 + RECORDS)
    training = tickets.take(np.arange(3000))
    new = tickets.features.tail(RECORDS)
    seen, unseen, categories = trees._prepare(training, new)
    model = kdeclf.KDEClassifier().fit(training.features, training.labels)
    return _record_ratio(model, new, _peer(categories).fit(seen, training.labels), unseen)


def boosting(folder: Path) -> None:
    """auto's CPU time and file size over CatBoost's, on generated tables or on the CSV files in $TABLES"""
    table = pd.DataFrame({path.stem: _figures(path, label, folder) for _, path, label in training_tables(folder)})
    header("work", *table.columns, "geometric mean")
    for name, figures in table.iterrows():
        row(name, *figures.tolist(), float(np.exp(np.log(figures).mean())))
    print()
    header("work", "generated tickets")
    row("one record with text and dates", _text_record_ratio())
