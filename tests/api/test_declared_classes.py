import pytest

from kdeclf import KDEClassifier
from tests.support import blobs


def test_partial_fit_keeps_to_its_classes():
    points, labels = blobs(90, apart=8)
    first = labels > 0
    model = KDEClassifier("knn").partial_fit(points[first], labels[first], classes=[2, 0, 1])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(points)[:, 0].max() == 0
    assert (model.predict_proba(points).argmax(axis=1) == model.predict(points)).all()
    assert (model.decide(points[first]).prediction == labels[first]).all()
    with pytest.raises(ValueError, match="does not list"):
        model.partial_fit(points[:9] + 1, [7] * 9)
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(points, labels, classes=[0, 1, 2, 3])
    assert (model.partial_fit(points[~first], labels[~first]).predict(points) == labels).all()
    assert model.fit(points, labels + 5).classes_.tolist() == [5, 6, 7]
