"""--rising and --falling. The tables' true effects wave, so only the promise can make the answers move one way."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.errors import ModelError, OptionError
from kdeclf.model.decisions import Decider
from kdeclf.operations import cross_validate
from kdeclf.rows.split import RowKind
from tests.support import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
PROMISE = {"positive": "yes", "rising": ["debt"], "falling": ["income"]}
FLAGS = ("--label", "y", "--positive", "yes", "--rising", "debt", "--falling", "income")


def loans(rows=400, seed=0, bias=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.normal(size=rows).round(3) for name in ("debt", "income", "age", "size")})
    table["region"] = rng.choice(list("abcd"), rows)
    waves = 2.5 * np.sin(3 * table.debt) + 2 * np.cos(3 * table.income) * (table.region < "c")
    odds = bias + table.debt - table.income + waves + table.age * table.debt + table["size"]
    return table, pd.Series(np.where(odds > rng.logistic(size=rows), "yes", "no"))


def visits(seed=0, people=120, months=12):
    """Each customer comes monthly, with lasting traits and a mood that lingers. A jump in debt matters too."""
    rng = np.random.default_rng(seed)
    shape = (people, months)
    traits = {name: rng.normal(size=(people, 1)) + 0.2 * rng.normal(size=shape) for name in ("debt", "income", "age")}
    jumps = np.diff(traits["debt"], prepend=traits["debt"][:, :1])
    moods = 2.5 * rng.normal(size=(people, 1)) + rng.normal(size=shape).cumsum(axis=1)
    odds = traits["debt"] - traits["income"] + moods - 10 * jumps
    table = pd.DataFrame({name: values.ravel().round(3) for name, values in traits.items()})
    table["customer"] = np.repeat([f"c{number}" for number in range(people)], months)
    table["month"] = np.tile(pd.date_range("2020-01-01", periods=months, freq="MS").astype(str), people)
    return table, pd.Series(np.where(odds.ravel() > rng.logistic(size=odds.size), "yes", "no"))


def awkward(table, seed=0, count=30):
    """Training rows, of which most have cells that are missing, unseen or far away."""
    rng = np.random.default_rng(seed)
    rows = table.sample(count, random_state=seed).reset_index(drop=True)
    for name in rows:
        strange = rows[name] * 1e4 if rows[name].dtype.kind in "if" else "never seen"
        if name == "month":
            strange = pd.Series(rng.choice(["2021-01-01", "2021-03-01", "2023-01-01"], count))
        rows[name] = rows[name].mask(rng.random(count) < (0.6 if name == "month" else 0.15), strange)
        rows[name] = rows[name].mask(rng.random(count) < 0.15)
    return rows


def swept(rows, name, values):
    """Each row at rising values of one column: inside the range, far beyond it, and a last digit apart."""
    inside = np.append(np.nanquantile(values, np.linspace(0, 1, 40)), rows[name].dropna())
    ladder = np.unique([*inside, *np.nextafter(inside, np.inf), *(inside + 1e-9), -1e90, -1e9, -50, 50, 1e9, 1e90])
    repeated = rows.loc[rows.index.repeat(len(ladder))]
    return repeated.assign(**{name: np.tile(ladder, len(rows))})


def worst_step(model, table, **deciding):
    """The largest step against the promise, of the probability or of the answer. It is zero if the promise holds."""
    rows = awkward(table)
    worst = 0.0
    moves = False
    for name, sign in (("debt", 1), ("income", -1)):
        found = model.decide(swept(rows, name, table[name]), **deciding)
        chances = found["p_yes"].to_numpy().reshape(len(rows), -1)
        answers = (found["prediction"] == "yes").to_numpy(int).reshape(len(rows), -1)
        worst = max(worst, (-sign * np.diff(chances)).max(), (-sign * np.diff(answers)).max())
        moves |= np.diff(chances).any()
    assert moves
    return worst


@pytest.fixture(scope="module")
def promised():
    table, labels = loans()
    return KDEClassifier(**PROMISE).fit(table, labels), table


@pytest.mark.slow
def test_without_the_promise_these_tables_break_it():
    table, labels = loans()
    assert worst_step(KDEClassifier().fit(table, labels), table) > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_the_promise_holds_exactly_on_random_tables(seed):
    rng = np.random.default_rng(seed)
    table, labels = loans([60, 150, 400, 1200][seed % 4], seed, bias=rng.uniform(-3, 3))
    table = table.mask(rng.random(table.shape) < [0, 0.1][seed // 4])
    table["debt"] = table.debt.round(seed % 3)
    # The positive class sorts first or last.
    labels = labels.replace("no", ["no", "zero"][seed % 2])
    model = KDEClassifier(**PROMISE, seed=seed).fit(table, labels, rng.integers(1, 4, len(table)) if seed % 3 else None)
    assert worst_step(model, table) == 0


@pytest.mark.parametrize("deciding", [{}, {"priors": {"no": 0.97, "yes": 0.03}}, {"recall": 0.9}, {"threshold": 0.2}])
def test_it_holds_however_rows_are_decided(promised, deciding):
    assert worst_step(*promised, **deciding) == 0


@pytest.mark.slow
def test_it_survives_saving_updating_and_sharing(promised, tmp_path):
    model, table = promised
    model.save(tmp_path / "model.pkl")
    loaded = kdeclf.load(tmp_path / "model.pkl")
    assert loaded.describe()["one_way"] == model.describe()["one_way"]
    assert loaded.get_params()["rising"] == ["debt"]
    assert worst_step(loaded, table) == 0
    assert worst_step(loaded.partial_fit(*loans(200, 1)), table) == 0
    loaded.share().save(tmp_path / "shared.pkl")
    shared = kdeclf.load(tmp_path / "shared.pkl")
    assert shared.describe()["one_way"]["falling"] == ["income"]
    assert worst_step(shared, table) == 0
    with pytest.raises(ModelError, match="two classes"):
        loaded.partial_fit(loans(20, 2)[0], ["maybe"] * 20)


@pytest.mark.slow
def test_it_holds_where_histories_and_the_gate_mix_blends_and_thresholds():
    table, labels = visits()
    free = KDEClassifier().fit(table, labels, groups="customer", times="month")._model
    assert "debt" in free.schema.histories[0].changes
    model = KDEClassifier(**PROMISE, recall=0.8).fit(table, labels, groups="customer", times="month")
    assert set(model._model.head.blends) == set(RowKind)
    assert model._model.router.gate.nearness
    assert worst_step(model, table) == 0


@pytest.mark.slow
def test_it_holds_where_only_distance_tells_familiar_rows():
    table, labels = visits(1)
    customers = table.pop("customer")
    table = table.drop(columns="month")
    model = KDEClassifier(**PROMISE, recall=0.8).fit(table, labels, groups=customers)
    assert model._model.router.gate.nearness
    assert worst_step(model, table) == 0


@pytest.mark.slow
def test_it_holds_beside_text_and_on_condensed_rows():
    table, labels = loans(1500)
    rng = np.random.default_rng(0)
    hints = np.where((labels == "yes") ^ (rng.random(len(table)) < 0.3), "paid late", "all fine")
    table["note"] = [f"{hint} said clerk w{rng.integers(99)} w{rng.integers(99)}" for hint in hints]
    model = KDEClassifier(**PROMISE, max_points=200).fit(table, labels)
    assert model.describe()["condensed"]
    assert worst_step(model, table) == 0


@pytest.mark.slow
@pytest.mark.parametrize("deciding", [{}, {"positive": "no"}, {"costs": [[0, 1], [3, 0]]}])
def test_every_fold_of_cv_keeps_it(deciding, monkeypatch):
    table, labels = loans()
    models = []
    monkeypatch.setattr(cross_validate, "Decider", lambda model, policy: models.append(model) or Decider(model, policy))
    kdeclf.cross_validate(KDEClassifier(**PROMISE), table, labels, folds=2, **deciding)
    assert len(models) == 2
    for model in models:
        fold = KDEClassifier()
        fold._adopt(model, model.labels)
        assert worst_step(fold, table) == 0


@pytest.mark.slow
def test_the_cost_is_the_gap_to_a_fit_without_the_flags_and_new_rows_bear_it_out():
    table, labels = loans(1500)
    fresh, truth = loans(5000, 1)
    models = [KDEClassifier(**keywords).fit(table, labels) for keywords in ({}, PROMISE)]
    free, kept = (model.describe() for model in models)
    cost = kept["one_way"]["cost"]
    for name, sign in (("accuracy", 1), ("roc_auc", 1), ("log_loss", -1)):
        assert cost[name] == pytest.approx(sign * (free["validation"][name] - kept["validation"][name]))
    areas = [roc_auc_score(truth, model.predict_proba(fresh)[:, 1]) for model in models]
    assert cost["roc_auc"] == pytest.approx(areas[0] - areas[1], abs=0.015)
    assert cost["roc_auc"] > 0.03


@pytest.mark.slow
def test_the_commands_on_the_mortgages(run):
    table = SAMPLES / "mortgages.csv"
    flags = ("--label", "refused", "--positive", "yes", "--rising", "debt,LTV", "--falling", "income")
    fit = run("fit", table, *flags)
    assert 'probability of "yes" never falls with "debt", "ltv", and never rises with "income"' in fit.err
    promise = run("inspect", "model.pkl", "--json").json["one_way"]
    assert promise["rising"] == ["debt", "ltv"]
    assert f"ROC AUC {promise['unconstrained']['roc_auc']:.3f}" in fit.err
    rows = pd.read_csv(table)
    before, after = (
        run("predict", "model.pkl", "-", "--proba", stdin=rows.assign(ltv=ltv).to_csv(index=False)).table
        for ltv in (1.5, 2.0)
    )
    assert (after.p_yes.astype(float) >= before.p_yes.astype(float)).all()
    assert run("cv", table, *flags, "--folds", 2, "--json").json["roc_auc"] > 0.8


def test_whole_numbers_that_look_like_ids_are_quantities_once_promised():
    table, labels = loans(80)
    table["debt"] = table.debt.rank(method="first").astype(int)
    table = table.sort_values("debt")
    roles = [
        next(column["role"] for column in model.fit(table, labels[table.index]).describe()["columns"])
        for model in (KDEClassifier(), KDEClassifier(**PROMISE))
    ]
    assert roles == ["id", "numeric"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--label", "y", "--rising", "debt"), "--rising needs --positive"),
        (("--label", "y", "--positive", "yes"), "--positive needs --threshold"),
        ((*FLAGS, "--backend", "knn"), "--rising does not go with --backend knn"),
        ((*FLAGS, "--rising", "region"), '"region", which is no quantity'),
        ((*FLAGS, "--rising", "day"), '"day", which is no quantity'),
        ((*FLAGS, "--categorical", "debt"), '"debt", which is no quantity'),
        ((*FLAGS, "--rising", "income"), "only one of --rising and --falling"),
        ((*FLAGS, "--ignore", "debt"), "only one of --ignore and --rising"),
        ((*FLAGS, "--features", "debt,age"), "Add it to --features"),
        ((*FLAGS, "--time", "debt"), "--time none"),
        (("--label", "region", "--positive", "a", "--rising", "debt"), "needs two classes"),
        (("--label", "tags", "--label-sep", "|", *FLAGS[2:]), "does not go with tags"),
    ],
)
def test_what_cannot_keep_the_promise_is_refused(run, write, flags, message):
    table, labels = loans(60)
    days = pd.date_range("2020-01-01", periods=60)
    failed = run("fit", write(table.assign(y=labels, day=days, tags=labels + "|" + table.region)), *flags, code=None)
    assert failed.code == 2
    assert message in failed.err


def test_python_names_its_own_keywords():
    with pytest.raises(OptionError, match="falling needs positive"):
        KDEClassifier(falling="income").fit(*loans(60))
