"""Changes to a table that should change nothing, or next to nothing."""

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from tests.infer.test_units import KNOWN, NEW, visits
from tests.support import TICKETS, blobs, frame_of


def plain(seed):
    return frame_of(*blobs(400, 4, 2, apart=1, seed=seed)).round(3)


TABLES = {
    "plain": lambda: plain(0),
    "names": lambda: visits(KNOWN),
    "numbers": lambda: visits(KNOWN).assign(kunde=KNOWN * 7 + 1000),
    "copies": lambda: plain(0)[:150].sample(500, replace=True, random_state=0),
    "tickets": lambda: pd.read_csv(TICKETS).rename(columns={"team": "y"})[:300],
}


def fitted(table):
    return KDEClassifier().fit(table.drop(columns="y"), table.y)


@pytest.mark.parametrize("name", TABLES)
def test_renaming_the_columns_changes_no_answer(name):
    table = TABLES[name]()
    columns = table.columns.drop("y")
    renamed = table.rename(columns={column: "z" * (len(columns) - place) for place, column in enumerate(columns)})
    assert (fitted(table).predict_proba(table) == fitted(renamed).predict_proba(renamed)).all()


@pytest.mark.parametrize("seed", range(2))
def test_three_pasted_rows_change_few_answers(seed):
    table = plain(seed)
    rows = pd.concat([table, plain(seed + 10)])
    before, after = (fitted(each).predict(rows) for each in (table, pd.concat([table, table[:3]])))
    assert (before != after).mean() < 0.04


@pytest.mark.parametrize("name", ["plain", "names", "copies"])
def test_a_cell_that_moves_by_a_thousandth_changes_few_answers(name):
    table = TABLES[name]()
    model = KDEClassifier(positive=1, recall=0.6).fit(table.drop(columns="y"), table.y)
    rows = pd.concat([table, visits(NEW)[table.columns]], ignore_index=True)
    nudged = rows.assign(x0=rows.x0 + 0.001)
    assert (model.predict(rows) != model.predict(nudged)).mean() < 0.01
    assert np.quantile(np.abs(model.predict_proba(rows) - model.predict_proba(nudged)), 0.99) < 0.02


@pytest.mark.parametrize("name", ["plain", "names", "numbers", "copies"])
@pytest.mark.parametrize("first", [60, 300])
def test_an_update_equals_a_fit_of_the_same_rows(name, first):
    table = TABLES[name]().reset_index(drop=True)
    X = table.drop(columns="y")
    ids = np.arange(len(table))
    updated = KDEClassifier().fit(X[:first], table.y[:first], ids=ids[:first]).partial_fit(X, table.y, ids=ids)
    whole = KDEClassifier().fit(X, table.y, ids=ids)
    assert updated.describe()["findings"] == whole.describe()["findings"]
    assert (updated.predict_proba(X) == whole.predict_proba(X)).all()
