import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kdeclf import load
from kdeclf.numerics.blocks import MOST_BLOCKS, Blocks, Z
from kdeclf.reports.scores import pooling_remark
from kdeclf.rows.ties import Ties
from tests.coverage_of_intervals import CASES, card_of, coverage, drawn
from tests.support import TEST, TRAIN, blobs, frame_of


def ends(figures):
    return pd.DataFrame(figures["intervals"]).to_numpy(float)


def found(*rows, **how):
    return ends(card_of(*rows, **how).figures())


@pytest.mark.slow
@pytest.mark.parametrize("case", ["45 rows", "300 fractional weights", "12 groups of 50", "2,000 rows, drifting"])
def test_coverage(case):
    shares = list(coverage(CASES[case], 200, 200_000).values())
    assert min(shares) > 0.88
    assert 0.91 < np.mean(shares) < 0.98


def test_all_right_is_not_certain():
    truth = np.arange(45) % 2
    low, high = found(truth, np.eye(2)[truth])
    centre = (45 + Z**2 / 2) / (45 + Z**2)
    assert low[0] == pytest.approx(centre - Z * np.sqrt(centre * (1 - centre) / (45 + Z**2)))
    assert (high - low > 0.02).all()


def test_a_missing_class_leaves_no_interval():
    intervals = card_of(np.zeros(9, int), np.tile([0.8, 0.2], (9, 1))).figures()["intervals"]
    assert intervals["roc_auc"] == intervals["kappa"] == {"low": None, "high": None}
    assert 0.5 < intervals["accuracy"]["low"] < 0.8


@pytest.mark.parametrize("kind", [{}, {"groups": 9}, {"groups": 700}, {"memory": 50}])
def test_weights_order_and_batches(kind):
    rng = np.random.default_rng(1)
    truth, posterior, _, among = drawn(rng, 1500, (0.5, 0.3, 0.2), **kind)
    counts = rng.integers(1, 4, 1500)
    copies, weighted = rng.permutation(np.arange(1500).repeat(counts)), found(truth, posterior, 1.0 * counts, among)
    assert found(truth[copies], posterior[copies], None, among.take(copies), step=97) == pytest.approx(weighted)
    assert found(truth, posterior, counts / 7e5, among) == pytest.approx(found(truth, posterior, counts * 3.3, among))
    low, high = found(truth, posterior, 1.0 * counts)
    assert (weighted[0] <= low).all()
    assert (weighted[1] >= high).all()


@pytest.mark.parametrize("key", [0, 5])
def test_one_group_or_none_is_independent_rows(key):
    truth, posterior, *_ = drawn(np.random.default_rng(0), 80)
    assert found(truth, posterior, None, Ties(np.full(80, key, np.uint64))) == pytest.approx(found(truth, posterior))


def test_equal_blocks_give_the_t_interval_of_their_means():
    means = np.random.default_rng(0).normal(size=10)
    effect = Blocks().design_effect(np.append(means - means.mean(), 0) / 10, np.append(np.full(10, 0.1), 0), 1e-3)
    assert Z * np.sqrt(effect * 1e-3) == pytest.approx(stats.t.ppf(0.975, 9) * stats.sem(means))


def test_blocks_stay_few_and_survive_a_wild_time():
    blocks = Blocks()
    for keys in np.split(np.append(-1e15, np.arange(1.0, 50_000)), 10):
        blocks.add(keys, {"rows": (np.zeros((5000, 1), int), np.ones(5000), 1)})
    assert MOST_BLOCKS / 2 < len(blocks.sums["rows"]) <= MOST_BLOCKS + 1
    assert blocks.sums["rows"].sum() == 50_000


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["group", "time"])
def test_the_commands_find_groups_and_times(run, write, flag):
    points, labels = blobs(600, 2, 2, 6)
    shop = np.random.default_rng(0).integers(0, 12, 600)
    rows = frame_of(points, np.where(shop % 6 == 5, 1 - labels, labels))
    features = ["--features", ",".join(rows.columns.drop("y"))]
    rows["at"] = [f"2024-{month + 1:02}-15" for month in shop]
    flags = [write(rows), "--label", "y", "--backend", "knn", *features]
    run("fit", *flags, f"--{flag}", "at")
    tables = rows, rows.drop(columns="at"), rows.assign(at="soon")
    known, lacking, unreadable = (run("evaluate", "model.pkl", write(each, "new.csv"), "--json") for each in tables)
    assert (np.ptp(ends(known.json), axis=0) > 2 * np.ptp(ends(lacking.json), axis=0)).all()
    assert (unreadable.json, unreadable.err) == (lacking.json, lacking.err)
    spelled = rows.assign(at=pd.to_datetime(rows["at"]).dt.strftime("%d %b %Y"))
    assert ends(run("evaluate", "model.pkl", write(spelled, "new.csv"), "--json").json) == pytest.approx(
        ends(known.json)
    )
    python = load("model.pkl").evaluate(rows.drop(columns="y"), rows.y)
    assert ends(python) == pytest.approx(ends(known.json))
    plain, aware = (ends(run("cv", *flags, *more, "--json").json) for more in ([], [f"--{flag}", "at"]))
    assert np.ptp(aware[:, 0]) > 2 * np.ptp(plain[:, 0])


def test_the_gate_and_the_screen(run, fitted):
    figures = run("evaluate", fitted(), TEST, "--json").json
    low = figures["intervals"]["accuracy"]["low"]
    assert f"{np.floor(low * 1000) / 1000:.3f} to " in run("evaluate", fitted(), TEST).out
    run("evaluate", fitted(), TEST, "--min", f"intervals.accuracy.low={low}")
    run("evaluate", fitted(), TEST, "--min", f"intervals.accuracy.low={figures['accuracy']}", code=3)
    assert "intervals.NAME.low" in run("evaluate", fitted(), TEST, "--min", "intervals.acc.low=0", code=2).err
    report = run("cv", TRAIN, "--label", "y", "--backend", "knn", "--max", "intervals.brier.high=0", code=3).out
    assert max(map(len, report.splitlines())) <= 80


def test_a_value_outside_its_folds_is_explained():
    spread = {"roc_auc": {"min": 0.8, "max": 0.9}}
    assert "one fold's rows against another's" in pooling_remark({"roc_auc": 0.78, "spread": spread})
    assert not pooling_remark({"roc_auc": 0.85, "spread": spread})


@pytest.mark.parametrize(("shares", "widens"), [([0.5] * 2, False), ([0.93] + [0.01] * 7, False), ([0.125] * 8, True)])
def test_too_few_periods_are_passed_over(shares, widens):
    influence = np.resize([0.01, -0.01], len(shares))
    effect = Blocks(8).design_effect(np.append(influence, 0), np.append(shares, 0), 1e-4)
    assert (effect > 1) == widens
