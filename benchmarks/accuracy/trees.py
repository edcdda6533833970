"""The tree peers at their defaults, on columns prepared as a careful user would.

This file's text is part of the key to their cached figures, so that a change here measures them again.
"""

import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.accuracy.tables import Rows


def forest(train: Rows, test: pd.DataFrame) -> pd.DataFrame:
    return _on_numbers(RandomForestClassifier(random_state=0), train, test)


def boosting(train: Rows, test: pd.DataFrame) -> pd.DataFrame:
    return _on_numbers(HistGradientBoostingClassifier(random_state=0), train, test)


def catboost(train: Rows, test: pd.DataFrame) -> pd.DataFrame:
    from catboost import CatBoostClassifier

    seen, unseen, categories = _prepare(train, test)
    model = CatBoostClassifier(cat_features=categories, silent=True, allow_writing_files=False)
    return pd.DataFrame(model.fit(seen, train.labels).predict_proba(unseen), columns=model.classes_)


def _on_numbers(trees: ClassifierMixin, train: Rows, test: pd.DataFrame) -> pd.DataFrame:
    seen, unseen, categories = _prepare(train, test)
    medians = ("medians", SimpleImputer(strategy="median"), list(seen.columns.drop(categories)))
    one_hot = ("one-hot", OneHotEncoder(max_categories=100, handle_unknown="ignore"), categories)
    model = make_pipeline(ColumnTransformer([medians, one_hot], sparse_threshold=0), trees)
    return pd.DataFrame(model.fit(seen, train.labels).predict_proba(unseen), columns=model.classes_)


def _prepare(train: Rows, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Both sets of rows with timestamps and text turned to numbers, and the names of the categories that remain."""
    frame, count = pd.concat([train.features, test], ignore_index=True), len(train.labels)
    for name in train.times:
        moments = pd.to_datetime(frame[name], format="mixed", utc=True)
        frame[name] = (moments - moments[:count].min()) / pd.Timedelta(seconds=1)
        frame[f"{name}.hour"] = (moments - moments.dt.normalize()) / pd.Timedelta(hours=1)
        frame[f"{name}.weekday"] = moments.dt.day_of_week
        frame[f"{name}.day"] = moments.dt.day_of_year
    for name in train.texts:
        documents = frame.pop(name).fillna("")
        topics = make_pipeline(TfidfVectorizer(sublinear_tf=True, min_df=2), TruncatedSVD(30, random_state=0))
        frame[[f"{name}.{number}" for number in range(30)]] = topics.fit(documents[:count]).transform(documents)
    categories = list(frame.select_dtypes(exclude="number"))
    frame[categories] = frame[categories].fillna("").astype(str)
    return frame[:count], frame[count:], categories
