"""These are the functions of the Python interface, which cross-validate, compare, suggest rows and load a model."""

import inspect
import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from kdeclf.api.arguments import (
    add_column,
    as_column,
    as_decision_frame,
    binary_file,
    decide_options,
    frame_table,
    named_columns,
    tag_cells,
    typed_labels,
    typed_tags,
    with_value_column,
)
from kdeclf.api.classifier import KDEClassifier
from kdeclf.api.reading import read_table, whole_frame
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.model.file import parse_model, read_model
from kdeclf.model.model import Model
from kdeclf.model.thresholds import Target
from kdeclf.operations.compare import compare_table
from kdeclf.operations.cross_validate import CrossValidation, answer_labels, cross_validate_table, cv_figures
from kdeclf.operations.out_of_fold import answers_of_folds
from kdeclf.operations.suggest import suggest_rows
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import DECIDING_FIELDS, FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.options.target import TargetOptions
from kdeclf.options.text import trimmed
from kdeclf.scoring.batches import work_map
from kdeclf.tables.frames import FrameTable, as_frame
from kdeclf.tables.keys import Key
from kdeclf.tables.named_columns import spelled_in
from kdeclf.tables.names import match_names
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Table
from kdeclf.training.backend_choice import expand_backends


def cross_validate(
    estimator: KDEClassifier,
    X: Any,
    y: Any,
    folds: int = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    gap: str | float | timedelta | None = None,
    random_folds: bool = False,
    **deciding: Any,
) -> dict[str, Any]:
    """Return the dict that `kdeclf cv --json` prints for the estimator's parameters. The estimator is left as it is.

    The keywords are those of `KDEClassifier.decide`. With `backend="all"`, the backends are ranked. `gap` is left out
    of `times` between training and test rows: a timedelta, text such as "7d", or a number for numeric times.
    """
    beside = sample_weight, groups, times
    with notices.recording() as record:
        _, results = _validated(estimator, X, y, folds, beside, gap, random_folds, deciding, None)
    return record.added_to(cv_figures(results))


def out_of_fold(
    estimator: KDEClassifier,
    X: Any,
    y: Any,
    folds: int = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    gap: str | float | timedelta | None = None,
    random_folds: bool = False,
    **deciding: Any,
) -> pd.DataFrame:
    """Return a frame of each row's answer from the fold that held it out, with X's index.

    It has the columns of `kdeclf cv --proba -o`. Its `attrs` hold the dict of `cross_validate`.
    """
    beside = sample_weight, groups, times
    with notices.recording() as record:
        table, (best, *_) = _validated(estimator, X, y, folds, beside, gap, random_folds, deciding, {})
        answers, wrong = answers_of_folds(table, best, proba=True)
    labels: dict[str, Any] = {label: label for label in answer_labels(best.table.rows)}
    if tagged := tag_cells(y):
        labels = typed_tags(tagged[1])
        answers.columns[0] = (best.table.schema.label, "list")
    elif isinstance(table, FrameTable):
        labels |= typed_labels(as_column(y, "y", table.rows))
    frame = as_decision_frame(answers, labels, X, best.table.schema.label)
    frame.attrs |= record.added_to(best.figures | {"wrong_labels": wrong})
    return frame


def _validated(
    estimator: KDEClassifier,
    X: Any,
    y: Any,
    folds: int,
    beside: tuple[Any, Any, Any],
    gap: str | float | timedelta | None,
    random_folds: bool,
    deciding: dict[str, Any],
    copied: dict[Key, int] | None,
) -> tuple[Table, list[CrossValidation]]:
    """Return the table and each backend's cross-validation, the best first.

    `beside` holds the weights, groups and times that were passed beside X. `copied` is None unless each row's answer is
    wanted.
    """
    if not isinstance(estimator, KDEClassifier):
        raise OptionError("cross_validate takes a KDEClassifier. For a Pipeline, use scikit-learn's.")
    # The estimator's priors and target apply when a fold's rows are decided, so the folds are fitted without them.
    default_target = Target.of(TargetOptions.from_python(estimator._keywords(TargetOptions)))
    fitting = {name: value for name, value in estimator._keywords(FitOptions).items() if name not in DECIDING_FIELDS}
    recipes = expand_backends(FitOptions.from_python(fitting))
    with ExitStack() as stack:
        if isinstance(X, str | os.PathLike):
            weight, group, time = beside
            roles = named_columns(label=y, weight=weight, group=group, time=time)
            table, choices = stack.enter_context(estimator._training_file(os.fspath(X), roles))
            # Only costs and a target need the labels beforehand, at the price of reading the file twice.
            needs_labels = deciding.get("costs") is not None or default_target != Target()
            y = read_table(X, text=[y])[spelled_in(choices, table).label] if needs_labels else []
        else:
            table, choices = estimator._training_frame(as_frame(X), y, *beside)
        if choices.promised:
            # A promise is about the estimator's own positive class, whichever class the figures are asked of.
            recipes = [replace(each, positive=default_target.positive) for each in recipes]
        if tagged := tag_cells(y):
            y = tagged[0]
        if gap is not None:
            choices = replace(choices, gap=ColumnOptions.keywords()["gap"].convert(gap))
        if deciding.get("priors") is None and estimator.priors != "empirical":
            deciding["priors"] = estimator.priors
        labels = pd.Series(np.ravel(y)).dropna().drop_duplicates()
        wanted = decide_options(deciding, labels.sort_values().tolist() if "costs" in deciding else [])
        target = Target.of(wanted)
        if tagged or estimator.label_sep not in (None, "none"):
            target = target if target != Target() else default_target
        elif wanted.costs is None:
            target = target.over(default_target, [trimmed(str(label)) for label in labels.unique()])
        elif wanted.best is not None and target.positive is None:
            # Costs override the estimator's goal, but the list is still one of its positive class.
            target = Target(default_target.positive)
        wanted = with_value_column(replace(wanted, **asdict(target)), table)
        if wanted.value is not None and wanted.value in table.beside:
            choices = replace(choices, ignore=(*choices.ignore, wanted.value))
        with estimator._threads(), work_map(estimator.scheduler) as each:
            return table, cross_validate_table(table, choices, recipes, wanted, folds, copied, each, bool(random_folds))


def compare(old: KDEClassifier, new: KDEClassifier, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
    """Return the dict that `kdeclf compare --json` prints for two fitted classifiers."""
    if not (isinstance(old, KDEClassifier) and isinstance(new, KDEClassifier)):
        raise OptionError("compare takes two fitted KDEClassifiers. Open a model file with kdeclf.load.")
    old._check_fitted()
    new._check_fitted()
    reading = old._model.schema.reading(new._model.schema.reading())
    with notices.recording() as record, new._opened(X, reading) as table, new._threads():
        if isinstance(table, FrameTable) and old._table(X).names != table.names:
            raise OptionError("the models name X's columns differently. Fit both on DataFrames, and pass one.")
        label = None if y is None else add_column(table, new._truths(y), "y")
        weight = add_column(table, sample_weight, "sample_weight")
        figures = compare_table(table, old._model, new._model, label, weight)
    return record.added_to(figures)


def suggest(X: Any, label: str, rows: int = 100, **parameters: Any) -> pd.DataFrame:
    """Return the sheet of `kdeclf suggest`, with X's index.

    Its `attrs` hold the dict of `suggest --json`.
    `label` names a column of X, which may be absent. The keywords are KDEClassifier's.
    """
    estimator = KDEClassifier(**parameters)
    recipe = estimator._fit_options()
    with notices.recording() as record, estimator._threads():
        if isinstance(X, str | os.PathLike):
            with open_tables([os.fspath(X)], ReadOptions(), [label]) as table:
                X = whole_frame(table, list(match_names([label], table.names)))
        frame = as_frame(X)
        source = frame_table(frame)
        choices = estimator._choices(source, label=label)
        sheet = suggest_rows(source, choices, recipe, rows)
    added = {name: cells.map(lambda text: text or None, object) for name, cells in sheet.added.items()}
    columns = {name: pd.Series(column, frame.index, object) for name, column in added.items()}
    result = frame.infer_objects().assign(**columns).iloc[sheet.order]
    result.attrs |= record.added_to(sheet.figures)
    return result


def _model_in(source: str | os.PathLike[str] | bytes | BinaryIO) -> Model:
    """Return the model at a path, in these bytes, or in the rest of an open file."""
    if isinstance(source, str | os.PathLike):
        return read_model(os.fspath(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return parse_model(bytes(source), "the data")
    return parse_model(binary_file(source, "read").read(), "the file")


def load(
    path: str | os.PathLike[str] | bytes | BinaryIO, *, encoder: str | os.PathLike[str] | None = None
) -> KDEClassifier:
    """Return the classifier in a file written by `kdeclf fit` or `KDEClassifier.save`. No code from it is run.

    In place of a path it takes the file's bytes, or an open binary file.
    `encoder` says where its sentence encoder is, if that has moved.
    """
    model = _model_in(path)
    if encoder is not None:
        model = replace(model, schema=model.schema.with_encoder_at(os.fspath(encoder)))
    accepted = inspect.signature(KDEClassifier).parameters
    classifier = KDEClassifier(**{name: value for name, value in model.parameters.items() if name in accepted})
    typed = model.typed.labels
    labels: list[Any] = [typed[text] for text in model.labels] if typed.keys() >= {*model.labels} else model.labels
    classifier._adopt(model, labels)
    return classifier
