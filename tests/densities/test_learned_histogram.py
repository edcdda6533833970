import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.densities.boxes.growing import Bags
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.infer.copies import distinct_sample, pasted_together
from kdeclf.model import container, file
from tests.support import TEST, TRAIN, blobs, sealed


def learned(points, labels, counts=None, levels=None, groups=None, **settings):
    counts = np.ones(len(labels)) if counts is None else counts
    rows = points, labels, counts, np.array(levels or [0] * points.shape[1])
    sample = distinct_sample(*rows, pasted_together(*rows), groups)[0]
    return LearnedHistogram(count=30, **settings).fit(sample)


def midpoints(values, count):
    edges = np.linspace(values.min(), values.max(), count + 1)
    return (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]


@pytest.mark.parametrize("fewest", [0.0, 20.0])
def test_each_class_integrates_to_one_over_the_training_range(fewest):
    points, labels = blobs(150, 2, apart=1)
    points = np.column_stack([points[:, 0], points[:, 1].round(), (labels + np.arange(150) % 2) % 3])
    density = learned(points, labels, 1.0 + np.arange(150) % 3, [0, 0, 3], fewest_rows=fewest)
    (across, width), (up, height) = midpoints(points[:, 0], 700), midpoints(points[:, 1], 2 * int(np.ptp(points[:, 1])))
    grid = np.stack(np.meshgrid(across, up, range(3)), axis=-1).reshape(-1, 3)
    assert np.exp(density.log_density(grid)).sum(axis=0) * width * height == pytest.approx(1, abs=0.01)


def test_an_unknown_cell_is_integrated_out():
    points, labels = blobs(150, 2, apart=1)
    density, (across, width) = learned(points, labels), midpoints(points[:, 0], 20_000)
    by_hand = np.exp(density.log_density(np.column_stack([across, np.full(len(across), 0.7)]))).sum(axis=0) * width
    assert np.exp(density.log_density(np.array([[np.nan, 0.7]]))[0]) == pytest.approx(by_hand, rel=0.005)


def test_the_cells_hold_the_rows_of_their_bags_and_posteriors_are_their_shares():
    points, labels = blobs(90, 3, apart=1)
    density = learned(points, labels, volume="rows", fewest_rows=10.0)
    cells, sample, settings = density.settings.partitions, density.sample, density.settings
    bags = Bags(settings.period, settings.seed).holds(sample.keys, np.arange(30))

    def cell_of(point, node):
        while cells.columns[node] >= 0:
            node = cells.first_half[node] + (point[cells.columns[node]] > cells.node_cuts[node])
        return node

    homes = np.array([[cell_of(point, root) for root in cells.roots] for point in sample.points])
    counts = np.einsum("itj,jc->itc", (homes[:, :, None] == homes.T) & bags.T, np.eye(3)[sample.labels])
    shares = counts / counts.sum(axis=2, keepdims=True) * bags.sum(axis=0)[:, None]
    found = cells.weighted_counts(sample.points, np.zeros(3, bool), density._shares, 3, ~bags)
    assert_allclose(found, (shares * ~bags[:, :, None]).sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_rows_are_scored_by_partitions_that_never_saw_them(grouped):
    points, labels = blobs(400, 3, 2, apart=0)
    jitter = np.random.default_rng(1).normal(0, 1e-3, (1600, 3)) * grouped
    density = learned(points.repeat(4, 0) + jitter, labels.repeat(4), groups=np.arange(1600) // 4 if grouped else None)
    sample = density.sample
    assert (density.log_density(sample.points).argmax(axis=1) == sample.labels).mean() > 0.9
    assert (density.leave_one_out(np.arange(len(sample))).argmax(axis=1) == sample.labels).mean() < 0.58


def test_natural_repeats_still_teach_each_cell():
    bits = np.tile(np.indices((2, 2, 2)).reshape(3, -1).T, (20, 1))
    model = KDEClassifier("histogram", bandwidth="learned").fit(np.array(["no", "yes"])[bits], bits.sum(axis=1) % 2)
    assert model.describe()["held_out"]["accuracy"] == 1


def test_a_sharp_rule_among_many_columns_is_near_a_forest():
    points = np.random.default_rng(0).lognormal(size=(2000, 12))
    labels = (points[:, 0] > 1.5) | ((points[:, 1] < 0.5) & (points[:, 2] > 1))
    forest, ours, plain = (
        model.fit(points[:1000], labels[:1000]).score(points[1000:], labels[1000:])
        for model in (
            RandomForestClassifier(30, random_state=0),
            KDEClassifier("histogram", bandwidth="learned"),
            KDEClassifier("histogram", scale="rank"),
        )
    )
    assert ours > forest - 0.02 > plain


def test_empty_cells_earn_a_note_that_names_the_cure(run):
    words = ["fit", TRAIN, "--label", "y", "--backend", "histogram"]
    assert "empty cells of this histogram. --bandwidth learned" in run(*words).err
    assert "empty cells" not in run(*words, "--features", "hue,proline").err
    run(*words, "--bandwidth", "learned")
    run("evaluate", "model.pkl", TEST, "--min", "accuracy=0.9")


def test_row_order_weights_and_jobs_change_nothing():
    (points, labels), counts = blobs(80), np.arange(80) % 3 + 1
    weighted = KDEClassifier("histogram", bandwidth="learned", jobs=1).fit(points, labels, counts)
    copied = KDEClassifier("histogram", bandwidth="learned", jobs=3).fit(
        points.repeat(counts, 0)[::-1], labels.repeat(counts)[::-1]
    )
    assert (weighted.predict_proba(points + 0.1) == copied.predict_proba(points + 0.1)).all()


@pytest.mark.parametrize(
    ("key", "value"), [("columns", 99), ("columns", -1), ("sizes", 1), ("labels", 7), ("cuts", np.nan), ("counts", 0)]
)
def test_cells_are_checked_on_load(tmp_path, key, value):
    KDEClassifier("histogram", bandwidth="learned").fit(*blobs(60)).save(tmp_path / "model.pkl")
    content = joblib.load(tmp_path / "model.pkl")
    file.parse_model(sealed(content), "model")
    cells = content["heads"][0]["blends"]["familiar"]["members"][0]["settings"]["settings"]["cells"]
    (array := container.unpack_array(cells[key]).copy())[0] = value
    cells[key] = container.pack_array(array)
    with pytest.raises(kdeclf.ModelError, match="inconsistent"):
        file.parse_model(sealed(content), "model")
