"""Every table, classifier and suite of docs/accuracy.md."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy import trees
from benchmarks.accuracy.ngrams import ngrams
from benchmarks.accuracy.scores import Classifier, kdeclf_with, told_of_later_rows
from benchmarks.accuracy.tables import Parts, Split, Table, first, five_folds, from_folder, from_r, from_sklearn


@dataclass(frozen=True)
class Suite:
    """`headline` words its row of the README. A suite without one is shown as its means alone."""

    name: str
    tables: tuple[Table, ...]
    classifiers: tuple[Classifier, ...]
    headline: str | None = None


def _high_ratings(ratings: pd.DataFrame) -> pd.DataFrame:
    return ratings.assign(rating=ratings.rating.ge(4).map({True: "high", False: "low"}))


def _three_clients(tweets: pd.DataFrame) -> pd.DataFrame:
    return tweets.loc[tweets.source.isin(tweets.source.value_counts().index[:3]), ["text", "created_at", "source"]]


def _late_arrivals(flights: pd.DataFrame) -> pd.DataFrame:
    landed = flights.dropna(subset="arr_delay")
    scheduled = pd.to_datetime(landed.time_hour) + pd.to_timedelta(landed.minute, unit="min")
    kept = landed[["carrier", "flight", "tailnum", "origin", "dest", "distance"]]
    kept.insert(0, "scheduled", scheduled.dt.tz_localize(None).astype(str).str[:16])
    return kept.assign(late=landed.arr_delay.gt(15).map({True: "yes", False: "no"}))


def _mlbench(name: str, published: str, label: str, split: Split = five_folds) -> Table:
    source = from_folder(f"{name}.csv", f"{published} in the R package mlbench")
    return Table(name, source, label, shuffle=False, split=split)


_unseen = partial(Table, limit=9000)
UNSEEN = (
    _unseen("taxi", from_r("modeldata", "taxi"), "tip"),
    _unseen("wa_churn", from_r("modeldata", "wa_churn"), "churn"),
    _unseen("stackoverflow", from_r("modeldata", "stackoverflow"), "Remote"),
    _unseen("MplsStops", from_r("carData", "MplsStops"), "problem", drop=("idNum",), times=("date",)),
    _unseen("diamonds", from_r("ggplot2", "diamonds"), "cut"),
    _unseen("email", from_r("openintro", "email"), "spam", times=("time",)),
    _unseen("Wells", from_r("carData", "Wells"), "switch"),
    _unseen("movielens", from_r("dslabs", "movielens"), "rating", _high_ratings, texts=("title",)),
    _unseen(
        "tweets", from_r("dslabs", "trump_tweets"), "source", _three_clients, times=("created_at",), texts=("text",)
    ),
)

_export = partial(Table, limit=12000)
EXPORTS = (
    _export("flights", from_r("nycflights13", "flights"), "late", _late_arrivals, times=("scheduled",)),
    _export(
        "artworks",
        from_r("modeldata", "tate_text"),
        "decade",
        lambda works: works.assign(decade=works.year // 10 * 10),
        drop=("id", "year"),
        texts=("title", "medium"),
    ),
    _export(
        "hotel",
        from_r("modeldata", "hotel_rates"),
        "meal",
        drop=("arrival_date_num", "near_christmas", "near_new_years", "historical_adr"),
        times=("arrival_date",),
    ),
    _export(
        "storms",
        from_r("dplyr", "storms"),
        "status",
        lambda storms: storms.query("status != 'tropical wave'"),
        drop=("category",),
    ),
    _export(
        "weather",
        from_r("nycflights13", "weather"),
        "origin",
        drop=("year", "month", "day", "hour"),
        times=("time_hour",),
    ),
    _export("computers", from_r("Ecdat", "Computers"), "screen"),
    _export(
        "crashes",
        from_r("DAAG", "nassCDS"),
        "injSeverity",
        lambda people: people.query("injSeverity <= 4"),
        drop=("dead",),
    ),
    _export(
        "pizza",
        from_r("gt", "pizzaplace"),
        "size",
        lambda sales: sales[sales["size"].isin(["S", "M", "L"])],
        times=("date", "time"),
    ),
)

_folded = partial(Table, shuffle=False, split=five_folds)
CLEAN = (
    _mlbench("letter", "LetterRecognition", "lettr", first(15000)),
    _mlbench("satimage", "Satellite", "classes", first(4435)),
    _mlbench("shuttle", "Shuttle", "Class", first(43500)),
    _mlbench("dna", "DNA", "Class", first(2000)),
    _mlbench("vehicle", "Vehicle", "Class"),
    _mlbench("pima", "PimaIndiansDiabetes2", "diabetes"),
    _mlbench("sonar", "Sonar", "Class"),
    _mlbench("votes", "HouseVotes84", "Class"),
    # Published in order of class, so copies are often shuffled: sorting first gives them all the same split.
    Table(
        "spam",
        from_folder("spam.csv", "spam in the R package kernlab"),
        "type",
        lambda mail: mail.sort_values(list(mail)),
        split=first(3000),
    ),
    WINE := _folded("wine", from_sklearn("wine"), "target"),
    WDBC := _folded("wdbc", from_sklearn("breast_cancer"), "target"),
    _folded("digits", from_sklearn("digits"), "target"),
    _folded("penguins", from_r("palmerpenguins", "penguins"), "species"),
    Table("credit", from_r("modeldata", "credit_data"), "Status", split=first(3000)),
    Table("churn", from_r("modeldata", "mlc_churn"), "churn", split=first(3333)),
    Table("hpc", from_r("modeldata", "hpc_data"), "class", split=first(3000)),
)

_named = {table.name: table for table in (*UNSEEN, *EXPORTS)}


def _ahead(name: str, order: str, **changes: Any) -> Table:
    return replace(_named[name], name=f"{name}-ahead", order=order, **changes)


def _rated(ratings: pd.DataFrame) -> pd.DataFrame:
    return _high_ratings(ratings).assign(timestamp=pd.to_datetime(ratings.timestamp, unit="s"))


AHEAD = (
    _ahead("flights", "scheduled"),
    _ahead("hotel", "arrival_date"),
    _ahead("weather", "time_hour"),
    _ahead("movielens", "timestamp", prepare=_rated, times=("timestamp",)),
    _ahead("MplsStops", "date"),
    _ahead("email", "time"),
    _ahead("tweets", "created_at"),
)


def _ten_of_each(labels: pd.Series) -> Parts:
    drawn = labels[:BANKING_TRAINED].sample(frac=1, random_state=0)
    return [(np.sort(drawn.groupby(drawn).head(10).index), np.arange(BANKING_TRAINED, len(labels)))]


BANKING_TRAINED = 10003
_banking = from_folder("banking.csv", "BANKING77: its train.csv, and then the rows of its test.csv")
_news = from_folder("news.csv", "the test set of AG's news, shuffled, as topic, title and summary")
TEXTS = (
    Table("banking", _banking, "category", shuffle=False, split=first(BANKING_TRAINED)),
    Table("banking-few", _banking, "category", shuffle=False, split=_ten_of_each),
    Table("news", _news, "topic", shuffle=False, split=first(5000)),
    replace(_named["tweets"], name="tweets-text", drop=("created_at",), times=()),
)
LONG = tuple(
    replace(_named[name], name=f"{name}-long", limit=None) for name in ("diamonds", "weather", "crashes", "MplsStops")
)

NGRAMS = Classifier("n-grams", ngrams, ("scikit-learn",))
AUTO = Classifier("kdeclf", kdeclf_with())
ENCODER = "Xenova/all-MiniLM-L6-v2"
ENCODED = Classifier("with the encoder", kdeclf_with(encoder=ENCODER))
TOLD = Classifier("`held_out_later`", kdeclf_with(), claim=told_of_later_rows)
CATBOOST = Classifier("CatBoost", trees.catboost, ("catboost", "scikit-learn"))
FOREST = Classifier("forest", trees.forest, ("scikit-learn",))
BOOSTING = Classifier("boosting", trees.boosting, ("scikit-learn",))
BACKENDS = (
    *(Classifier(name, kdeclf_with(backend=name)) for name in ("gaussian-kde", "parzen", "knn", "histogram")),
    Classifier("histogram, `--bandwidth learned`", kdeclf_with(backend="histogram", bandwidth="learned")),
)
README_COLUMNS = {"kdeclf": AUTO, "CatBoost": CATBOOST, "random forest": FOREST, "gradient boosting": BOOSTING}
README_COLUMNS["n-grams"] = NGRAMS

SUITES = (
    Suite(
        "unseen", UNSEEN, (AUTO, CATBOOST, FOREST, BOOSTING), "public tables, of which 7 played no part in development"
    ),
    Suite("exports", EXPORTS, (AUTO, CATBOOST, FOREST, BOOSTING), "raw exports, used in development"),
    Suite("ahead", AHEAD, (AUTO, TOLD, CATBOOST), "tables whose test is the future"),
    Suite("texts", TEXTS, (AUTO, ENCODED, NGRAMS), "tables of text"),
    Suite("long", LONG, (AUTO, CATBOOST), "tables of 26,000 to 54,000 rows"),
    Suite("clean", CLEAN, (AUTO, FOREST, BOOSTING), "clean tables, used in development"),
    Suite("backends", CLEAN, BACKENDS),
)
