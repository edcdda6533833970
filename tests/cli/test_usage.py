import os
import subprocess
import sys

import pytest

from kdeclf import __version__
from tests.support import TEST, TRAIN, process


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--backend forest", "auto, gaussian-kde, parzen, histogram, knn"),
        ("--backend naive", "not known"),
        ("--k 3", "--backend knn"),
        ("--backend knn --bandwidth 1", "gaussian-kde or parzen or histogram"),
        ("--backend histogram --kernel tophat", "--backend parzen"),
        ("--backend parzen --kernel student-8", "epanechnikov"),
        ("--backend histogram --bandwidth adaptive", "cv, scott, learned or a positive number"),
        ("--backend histogram --bandwidth learned --naive", "--naive"),
        *((f"--backend parzen --bandwidth {bad}", "positive number") for bad in ("0", "-1", "nan", "inf")),
        *((f"--backend knn --k {bad}", "whole number") for bad in ("0", "2.5")),
        ("--backend gaussian-kde --covariance full", "class, pooled, diagonal"),
        ("--backend knn --scale root", "standard, robust, rank, log, none"),
        ("--backend parzen --bandwidth learned --naive", "--naive"),
        ("--naive", "does not go with auto"),
        ("--max-points 2", "3 classes"),
        ("--seed -1", "--seed"),
        ("--jobs 0", "--jobs"),
        ("--sep ab", "--sep"),
        ("--encoding rot13", "--encoding"),
        ("--decimal , --thousands ,", "differ"),
        ("--features ash --ignore ash", '"ash"'),
        ("--priors 0=0.5,1=0.5", 'leaves out "2"'),
    ],
)
def test_bad_options_for_fit(run, flags, says, tmp_path):
    assert says in run("fit", TRAIN, "--label", "y", *flags.split(), code=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--priors 0=0.5,1=0.25,7=0.25", 'classes are "0", "1", "2"'),
        ("--priors 0=-0.5,1=1,2=0.5", "between 0 and 1"),
        ("--priors 0=0.5,1=0.5,2=0.5", "add up to 1"),
        ("--priors flat", "empirical, uniform"),
        *((f"--min-confidence {bad}", "between 0 and 1") for bad in ("1.5", "nan")),
        *((f"--coverage {bad}", "between 0 and 1") for bad in ("90", "0", "1")),
        ("--min speed=1", "accuracy, balanced_accuracy"),
        ("--min accuracy=nan", "needs a number"),
        ("--min accuracy=90", "between 0 and 1"),
        ("--max novel_share=0.1", "--novelty"),
    ],
)
def test_bad_options_for_evaluate(run, fitted, flags, says):
    assert says in run("evaluate", fitted(), TEST, *flags.split(), code=2).err


def test_a_blend_has_no_log_density(run, fitted):
    assert "blend" in run("predict", fitted("auto"), TEST, "--log-density", code=2).err


@pytest.mark.parametrize("path", ["absent.csv", ".", "https://example.invalid/a.csv"])
def test_a_table_that_is_not_there(run, path):
    assert f"cannot read {path}" in run("fit", path, "--label", "y", code=1).err


@pytest.mark.parametrize("weight", ["-1", "", "many"])
def test_bad_weights(run, write, weight):
    table = write(f"x,w,y\n0,1,a\n1,{weight},b\n")
    assert 'line 3, column "w"' in run("fit", table, "--label", "y", "--weight", "w", code=1).err


def test_quiet_leaves_warnings(run, write):
    result = run("fit", write("x,y\n0,a\n1,a\n2,\n9,b\n"), "--label", "y", "--backend", "gaussian-kde", "--quiet")
    assert [line.split(":")[0] for line in result.err.splitlines()] == ["warning"]


def test_version():
    assert process("--version").stdout == f"kdeclf {__version__}\n"


def imported_by(*words):
    timings = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kdeclf", *map(str, words)],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split("|")[-1].strip().split(".")[0] for line in timings.stderr.splitlines()}


def test_help_loads_no_numerical_library():
    assert "typer" in (light := imported_by("fit", "--help"))
    assert not light & {"numpy", "pandas"}


@pytest.mark.latest
def test_predict_loads_only_what_it_needs(fitted):
    assert not imported_by("predict", fitted("auto"), TEST) & {"scipy", "joblib", "rich", "sklearn", "matplotlib"}


def test_shell_completion():
    asked = {"_KDECLF_COMPLETE": "complete_bash", "COMP_WORDS": "kdeclf predict --pro", "COMP_CWORD": "2"}
    assert process(env=os.environ | asked).stdout.split() == ["--proba"]
