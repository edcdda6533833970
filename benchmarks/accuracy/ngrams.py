"""The peer for text: logistic regression on the TF-IDF of words, word pairs and runs of characters."""

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion, Pipeline

from benchmarks.accuracy.tables import Rows


def ngrams(train: Rows, test: pd.DataFrame) -> pd.DataFrame:
    def joined(frame: pd.DataFrame) -> list[str]:
        return [" ".join(cells) for cells in frame.fillna("").astype(str).itertuples(index=False)]

    views = [
        ("words", TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))),
        ("runs", TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 5), analyzer="char_wb", min_df=2)),
    ]
    model = Pipeline([("grams", FeatureUnion(views)), ("classes", LogisticRegression(C=20, max_iter=300))])
    model.fit(joined(train.features), train.labels)
    return pd.DataFrame(model.predict_proba(joined(test)), columns=model.classes_)
