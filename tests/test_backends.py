import os
import subprocess
import sys

import pandas as pd
import pytest
from scipy.stats import laplace

from tests.support import ROOT, TEST, TRAIN, csv_of, process


@pytest.mark.slow
def test_a_backend_from_another_package(run, tmp_path):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, ROOT / "tests/plugin"], check=True)
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "check": True}
    fit = ["fit", TRAIN, "--label", "y", "--backend", "laplace"]
    assert '"backend": "laplace"' in process(*fit, "--json", **installed).stdout
    process(*fit, "--bandwidth", 3, "--scale", "none", **installed)
    found = csv_of(process("predict", "model.pkl", TEST, "--log-density", **installed).stdout)
    means = pd.read_csv(TRAIN).groupby("y").mean()
    expected = laplace.logpdf(pd.read_csv(TEST)[means.columns], means.loc[1], 3).sum(axis=1)
    assert found.logdens_1.astype(float).tolist() == pytest.approx(expected, abs=1e-8)
    assert 'needs the backend "laplace", which is not installed' in run("predict", "model.pkl", TEST, code=1).err
