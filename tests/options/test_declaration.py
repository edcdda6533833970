"""One field gives a flag and a Python keyword, and the signatures that repeat the names agree with it."""

import inspect
from dataclasses import dataclass
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from kdeclf import KDEClassifier, OptionError, cross_validate, read_table
from kdeclf.cli.options import Without, grouped
from kdeclf.options.columns import COLUMN_LISTS, ColumnOptions
from kdeclf.options.declaration import Flag, Keyword
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.training.backend_choice import expand_backends


def defaults_of(function, *left_out):
    return {name: each.default for name, each in inspect.signature(function).parameters.items() if name not in left_out}


def keyword_defaults(group):
    return {name: getattr(group, name) for name in group.keywords()}


def test_the_classifiers_signature_matches_the_declaration():
    declared = keyword_defaults(FitOptions) | keyword_defaults(ColumnOptions) | dict.fromkeys(COLUMN_LISTS)
    assert defaults_of(KDEClassifier, "jobs", "scheduler") == declared


def test_the_readers_signature_matches_the_declaration():
    assert defaults_of(read_table, "paths", "text", "on_bad_rows") == keyword_defaults(ReadOptions)


@dataclass(frozen=True)
class Extended(FitOptions):
    most_rounds: Annotated[int, Flag("N", "Stop after N rounds.", int), Keyword(int)] = 3


def test_one_field_gives_a_flag_a_keyword_and_a_stored_parameter():
    seen = []
    app = typer.Typer()

    @app.command()
    @grouped
    def command(*, options: Annotated[Extended, Without("seed")]):
        seen.append(options)

    runner = CliRunner()
    assert runner.invoke(app, []).exit_code == 0
    assert runner.invoke(app, ["--most-rounds", "7"]).exit_code == 0
    assert runner.invoke(app, ["--seed", "1"]).exit_code == 2
    assert seen == [Extended(), Extended(most_rounds=7)]
    assert Extended.from_python({"most_rounds": "7"}) == seen[1]
    assert Extended.of(seen[1].parameters()) == seen[1]


def test_the_stored_parameters_keep_their_keys():
    fitting = "backend scale naive calibrate priors max_points seed encoder positive threshold recall precision"
    columns = "features ignore categorical dates text rising falling date_order date_format gap label_sep blank_label"
    assert set(FitOptions().parameters()) == set(fitting.split())
    assert set(FitOptions("knn", k=3).parameters()) == {*fitting.split(), "k"}
    assert list(ColumnOptions("y").parameters()) == columns.split()


def test_all_gives_the_encoder_to_auto_and_the_scale_to_the_others():
    auto, *named = expand_backends(FitOptions("all", scale="rank", encoder="tiny"))
    assert auto == FitOptions(encoder="tiny")
    assert {(each.scale, each.encoder) for each in named} == {("rank", None)}
    assert [each.key for each in named[-2:]] == ["histogram-learned", "parzen-adaptive"]


def test_python_checks_the_backend_before_reading_a_file(tmp_path):
    classifier = KDEClassifier("knn", kernel="tophat")
    with pytest.raises(OptionError, match="kernel does not go with knn"):
        classifier.fit(tmp_path / "absent.csv", "y")
    with pytest.raises(OptionError, match="kernel does not go with knn"):
        cross_validate(classifier, tmp_path / "absent.csv", "y")


@pytest.mark.parametrize(
    "words",
    [
        "fit absent.csv --label y --backend knn --kernel tophat",
        "cv absent.csv --label y --backend all --k 3",
        "cv absent.csv --label y --coverage 2",
        "predict absent.pkl absent.csv --top 0",
        "evaluate absent.pkl absent.csv --by-class",
    ],
)
def test_commands_check_their_options_before_reading_a_file(run, words):
    assert run(*words.split(), code=2).err.startswith("error: --")
