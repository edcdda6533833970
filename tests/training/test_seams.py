"""A fold is one call, and a member one declaration."""

import pickle

import numpy as np

from kdeclf import KDEClassifier
from kdeclf.densities.knn import KNN
from kdeclf.model.policy import Policy
from kdeclf.operations.cross_validate import score_fold
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.rows.forward import forward_folds
from kdeclf.tables.sources import open_table
from kdeclf.training.fit import examine
from kdeclf.training.members import lineup
from kdeclf.training.members.declaration import Declaration
from kdeclf.training.members.kernels import tuned
from kdeclf.training.reading import read_training_table
from kdeclf.training.structure import as_examined
from tests.support import TICKETS, blobs


def test_a_fold_can_be_sent_to_another_process():
    with open_table(str(TICKETS), ReadOptions()) as source:
        table = read_training_table(source, ColumnOptions("team", time="opened"), auto=False)
    table = as_examined(table, examine(table, FitOptions("parzen"))[0], auto=False)
    fold = forward_folds(table.rows, 3)[0]
    call = (score_fold, table, FitOptions("parzen"), Policy(), (0, fold))
    here, there = (
        pickle.loads(pickle.dumps(work(*given))) for work, *given in (call, pickle.loads(pickle.dumps(call)))
    )
    assert (there.decisions.log_posterior == here.decisions.log_posterior).all()
    assert len(there.decisions.answers) == np.count_nonzero(fold.tested)


def test_a_member_is_one_declaration(monkeypatch):
    first = Declaration("first column", KNN(), tuned, sees=lambda schema: schema.places[0], scale="robust")
    monkeypatch.setattr(lineup, "AUTO", [*lineup.AUTO[:1], first])
    members = {each["name"]: each for each in KDEClassifier().fit(*blobs(90, 1)).describe()["members"]}
    assert (members["first column"]["backend"], members["first column"]["scale"]) == ("knn", "robust")
