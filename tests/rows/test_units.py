import numpy as np

from kdeclf.rows.units import by_rows
from tests.support import blobs, frame_of, planned_rows


def folds_of(points, labels, counts, levels, count=5):
    frame = frame_of(points, labels).assign(n=counts)
    rows = planned_rows(frame, weight="n", categorical=tuple(frame.columns[np.flatnonzero(levels)])).rows
    return np.array(by_rows(rows, 0).held_out(count))


def test_pasted_copies_share_a_fold_and_classes_are_spread_evenly():
    points, labels = blobs(60)
    held = folds_of(np.tile(points, (3, 1)), np.tile(labels, 3), np.ones(180), [0, 0, 0])
    assert (held.sum(axis=0) == 1).all()
    assert (held.reshape(5, 3, 60) == held[:, None, :60]).all()
    assert (held @ np.eye(3)[np.tile(labels, 3)] == 12).all()


def test_a_counted_cell_is_shared_between_the_folds():
    held = folds_of(np.array([[0], [1], [0], [1]]), np.array([0, 0, 1, 1]), [50, 23, 11, 40], [2])
    assert held.sum(axis=0).tolist() == [50, 23, 11, 40]
    assert np.ptp(held, axis=0).max() == 1


def test_the_order_of_the_rows_does_not_matter():
    (points, labels), order = blobs(50), np.random.default_rng(0).permutation(50)
    plain, shuffled = (folds_of(points[rows], labels[rows], np.ones(50), [0, 0, 0]) for rows in (..., order))
    assert (plain[:, order] == shuffled).all()
