import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kdeclf
from kdeclf import KDEClassifier
from tests.support import blobs


def test_folds_are_stratified():
    assert is_classifier(KDEClassifier())
    assert cross_val_score(KDEClassifier("knn"), *load_iris(return_X_y=True), cv=3).min() > 0.85


def test_metadata_routing():
    (points, labels), weights = blobs(), 1 + np.arange(120) % 3 * 4
    with sklearn.config_context(enable_metadata_routing=True):
        for step in (GaussianNB(), KDEClassifier("parzen")):
            pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), step)
            assert cross_val_score(pipeline, points, labels).mean() > 0.8
            with pytest.raises(ValueError, match="set_fit_request"):
                pipeline.fit(points, labels, sample_weight=weights)
            step.set_fit_request(sample_weight=True)
        routed = clone(pipeline).fit(points, labels, sample_weight=weights)
    assert routed[-1].describe()["rows"] == weights.sum()


def test_feature_names_are_as_given(tmp_path):
    points, labels = blobs(30, 2)
    table = pd.DataFrame(points, columns=["a ", "e\u0301"])
    KDEClassifier("knn").fit(table, labels).save(tmp_path / "model.pkl")
    assert table[kdeclf.load(tmp_path / "model.pkl").feature_names_in_].equals(table)


def test_a_request_needs_routing_to_be_on():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        KDEClassifier().set_fit_request(groups=True)
