"""The Python interface: a thin front on the operations that the commands run."""

import copy
import inspect
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf.api.arguments import (
    Deciding,
    Selection,
    add_column,
    as_column,
    as_decision_frame,
    asked,
    scoring_table,
    target_of,
    training_table,
)
from kdeclf.api.conventions import ScikitLearnClassifier
from kdeclf.columns.choices import COLUMN_LISTS
from kdeclf.columns.column import Feature, Role
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, quoted
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.model.file import read_model, write_model
from kdeclf.model.model import Model
from kdeclf.model.thresholds import GOALS, Target
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.threads import threads
from kdeclf.operations.cross_validate import cross_validate_table, cv_figures
from kdeclf.operations.describe import inspect_model
from kdeclf.operations.drift import drift_table
from kdeclf.operations.evaluate import evaluate_table
from kdeclf.operations.explain import explain_row
from kdeclf.operations.fit import fit_table
from kdeclf.operations.predict import predict_table
from kdeclf.operations.scoring import score_table
from kdeclf.tables.atomic import replacing
from kdeclf.tables.frames import FrameTable, as_frame, column_names
from kdeclf.tables.names import trimmed
from kdeclf.training.recipe import Recipe, recipes_for


class KDEClassifier(ScikitLearnClassifier):
    """Classify rows with one density per class and Bayes' rule.

    The parameters are the flags of `kdeclf fit`; None leaves a flag out. `priors` may also map labels to
    probabilities, and `features`, `ignore`, `categorical`, `dates` and `text` list names or positions from zero.
    X is an array or a DataFrame, with categories and missing cells as they are.
    """

    _description: dict[str, Any] | None

    def __init__(
        self,
        backend: str = "auto",
        *,
        bandwidth: str | float | None = None,
        covariance: str | None = None,
        kernel: str | None = None,
        k: str | int | None = None,
        scale: str | None = None,
        naive: bool = False,
        calibrate: bool = False,
        priors: str | Mapping[Any, float] | None = "empirical",
        max_points: int | None = None,
        seed: int | None = 0,
        features: Selection = None,
        ignore: Selection = None,
        categorical: Selection = None,
        dates: Selection = None,
        text: Selection = None,
        date_order: str | None = None,
        positive: object = None,
        threshold: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
        jobs: int | None = None,
    ) -> None:
        self.backend = backend
        self.bandwidth = bandwidth
        self.covariance = covariance
        self.kernel = kernel
        self.k = k
        self.scale = scale
        self.naive = naive
        self.calibrate = calibrate
        self.priors = priors
        self.max_points = max_points
        self.seed = seed
        self.features = features
        self.ignore = ignore
        self.categorical = categorical
        self.dates = dates
        self.text = text
        self.date_order = date_order
        self.positive = positive
        self.threshold = threshold
        self.recall = recall
        self.precision = precision
        self.jobs = jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """`sample_weight` holds counts: weight 3 is three copies of the row.

        `groups` and `times` say which rows are held out together. Each is one value per row, or a column's name.
        """
        recipe, frame = Recipe(**self._recipe_fields()), as_frame(X)
        labels = as_column(y, "y", len(frame))
        table, choices = training_table(
            frame, labels, sample_weight, groups, times, self._selections(), self.date_order
        )
        with self._threads():
            model = fit_table(table, choices, recipe)
        # Weights, groups and times that were passed beside X are no columns of it, nor of a file for this model.
        header, added = table.names[: frame.shape[1] + 1], table.names[frame.shape[1] + 1 :]
        columns = tuple(column for column in model.schema.columns if column.name not in added)
        schema = replace(model.schema, columns=columns, weight=None, header=tuple(header))
        unused = [
            each for each in columns if not isinstance(each, Feature) and each.role not in (Role.IGNORED, Role.GROUP)
        ]
        if unused:
            notices.note(f"left out {joined(f'{quoted(column.name)} ({column.role})' for column in unused)}.")
        given = {trimmed(str(label)): label for label in labels.dropna().drop_duplicates().tolist()}
        typed = [given[label] for label in model.classes]
        plain = [label.item() if isinstance(label, np.generic) else label for label in typed]
        storable = all(isinstance(label, int | float | str) for label in plain)
        names = list(map(str, frame.columns)) if column_names(frame) else None
        parameters = model.parameters | {"ignore": [name for name in choices.ignore if name not in added] or None}
        model = replace(
            model, schema=schema, parameters=parameters, typed_classes=plain if storable else None, typed_names=names
        )
        self._adopt(model, typed, labels.infer_objects().dtype)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels, of the type that `fit` was given."""
        answers = np.concatenate([np.empty(0, int), *(part.answers for part in self._decisions(X))])
        labels: NDArray[Any] = self.classes_[np.argsort(self._order)[answers]]
        return labels

    def predict_log_proba(self, X: Any) -> Floats:
        """Rows x classes, in the order of `classes_`."""
        parts = [part.log_posterior for part in self._decisions(X)]
        return np.vstack([np.empty((0, len(self._order))), *parts])[:, self._order]

    def predict_proba(self, X: Any) -> Floats:
        """Rows x classes, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy over the rows that have a label, as `kdeclf evaluate` counts it."""
        return float(self.evaluate(X, y, sample_weight)["accuracy"])

    def decide(
        self, X: Any, *, log_density: bool = False, reasons: int | None = None, **deciding: Unpack[Deciding]
    ) -> pd.DataFrame:
        """The columns of `kdeclf predict --proba`, with X's index.

        The keywords are its flags: priors, costs, min_confidence, novelty, coverage, by_class, reasons, and positive
        with threshold, recall or precision. A threshold in use is in the result's `attrs`.

        `costs` has true classes down and predicted classes across: a DataFrame, a nested mapping, a matrix in the
        order of `classes_`, or a file's path. A rejected row's prediction is None, and `set` holds lists.
        """
        table = self._table(X)
        wanted = asked(self.classes_.tolist(), log_density=log_density, **deciding)
        labels = dict(zip(self._model.classes, self.classes_[np.argsort(self._order)].tolist(), strict=True))
        with self._threads():
            decider = wanted.decider(self._model)
            frame = as_decision_frame(
                predict_table(table, decider, reasons=reasons or 0),
                labels,
                X.index if isinstance(X, pd.DataFrame) else None,
            )
        frame.attrs |= {} if decider.threshold is None else {"threshold": decider.threshold}
        return frame

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, **deciding: Unpack[Deciding]) -> dict[str, Any]:
        """What `kdeclf evaluate --json` prints. The keywords are those of `decide`."""
        table = self._table(X)
        label, weight = add_column(table, y, "y"), add_column(table, sample_weight, "sample_weight")
        with self._threads():
            return evaluate_table(
                table, asked(self.classes_.tolist(), **deciding).decider(self._model), label, weight
            ).figures()

    def drift(self, X: Any) -> dict[str, Any]:
        """What `kdeclf drift --json` prints: how each column of X differs from training."""
        table = self._table(X)
        with self._threads():
            return drift_table(table, asked([], novelty=True).decider(self._model)).figures

    def explain(self, X: Any, row: int) -> dict[str, Any]:
        """What `kdeclf explain --json` prints for the row at this position, counting from zero."""
        table = self._table(X)
        if not isinstance(row, Integral):
            raise OptionError(f"row={row!r} is not a position. Give a whole number from 0 up.")
        with self._threads():
            return explain_row(self._model, table, int(row))

    def describe(self) -> dict[str, Any]:
        """What `kdeclf inspect --json` prints."""
        self._check_fitted()
        if self._description is None:
            with self._threads():
                self._description = inspect_model(self._model)
        return copy.deepcopy(self._description)

    @property
    def feature_importances_(self) -> Floats:
        """For each column of X, the rise in the held-out Brier score when it is shuffled. Computed on first use."""
        importance = self.describe()["importance"]
        return np.array([importance.get(name, 0.0) for name in self._model.schema.inputs])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `kdeclf fit` writes."""
        self._check_fitted()
        with replacing(os.fspath(path)) as stream:
            write_model(self._model, stream)

    def _selections(self) -> dict[str, Selection]:
        return {name: getattr(self, name) for name in COLUMN_LISTS}

    def _recipe_fields(self) -> dict[str, Any]:
        given = {"bandwidth": self.bandwidth, "covariance": self.covariance, "kernel": self.kernel, "k": self.k}
        options = {name: value for name, value in given.items() if value is not None}
        priors = "empirical" if self.priors is None else self.priors
        priors = {str(label): p for label, p in priors.items()} if isinstance(priors, Mapping) else str(priors)
        return {
            "backend": self.backend,
            "options": options,
            "scale": self.scale,
            "naive": bool(self.naive),
            "calibrate": bool(self.calibrate),
            "priors": priors,
            "max_points": self.max_points,
            "seed": 0 if self.seed is None else self.seed,
            "target": target_of(self.positive, **{name: getattr(self, name) for name in GOALS}),
        }

    def _threads(self) -> AbstractContextManager[None]:
        if self.jobs is not None and not (isinstance(self.jobs, Integral) and self.jobs >= 1):
            raise OptionError(f"jobs={self.jobs!r} is out of range. Give a number from 1 up, or None for all cores.")
        return threads(self.jobs)

    def _adopt(self, model: Model, labels: list[Any], dtype: object = None) -> None:
        mixed = len({type(label) for label in labels}) > 1
        classes = np.array(
            labels, dtype if isinstance(dtype, np.dtype) else object if mixed or isinstance(labels[0], str) else None
        )
        # scikit-learn's metrics assume that classes_ is sorted as NumPy sorts it.
        self._order = np.arange(len(classes)) if mixed else classes.argsort()
        self._model = model
        self._description = None
        self.classes_: NDArray[Any] = classes[self._order]
        names = model.schema.inputs
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names != [str(position + 1) for position in range(len(names))]:
            self.feature_names_in_ = np.array(model.typed_names or names, object)

    def _table(self, X: Any) -> FrameTable:
        self._check_fitted()
        return scoring_table(X, self._model.schema, by_name=hasattr(self, "feature_names_in_"))

    def _decisions(self, X: Any) -> list[Decisions]:
        table = self._table(X)
        with self._threads():
            return [scored.decisions for scored in score_table(table, Decider(self._model, Policy()))]


def cross_validate(
    estimator: KDEClassifier,
    X: Any,
    y: Any,
    folds: int = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    **deciding: Unpack[Deciding],
) -> dict[str, Any]:
    """What `kdeclf cv --json` prints for these parameters. The estimator itself is left as it is.

    The keywords are those of `KDEClassifier.decide`. With `backend="all"`, the backends are ranked.
    """
    if not isinstance(estimator, KDEClassifier):
        raise OptionError("cross_validate takes a KDEClassifier. For a Pipeline, use scikit-learn's.")
    table, choices = training_table(
        as_frame(X), y, sample_weight, groups, times, estimator._selections(), estimator.date_order
    )
    fields: dict[str, Any] = estimator._recipe_fields() | {"priors": "empirical", "target": Target()}
    recipes = recipes_for(**fields)
    if deciding.get("priors") is None and estimator.priors != "empirical":
        deciding["priors"] = estimator.priors
    classes = pd.Series(np.ravel(y)).dropna().drop_duplicates().sort_values().tolist() if "costs" in deciding else []
    wanted, default = asked(classes, **deciding), estimator._recipe_fields()["target"]
    if wanted.costs is None and wanted.policy.target.positive is None:
        wanted = replace(wanted, policy=replace(wanted.policy, target=wanted.policy.target.over(default, [])))
    with estimator._threads():
        return cv_figures(cross_validate_table(table, choices, recipes, wanted, folds))


def load(path: str | os.PathLike[str]) -> KDEClassifier:
    """Open a model file written by `kdeclf fit` or `KDEClassifier.save`. This never runs code from it."""
    model = read_model(os.fspath(path))
    known = inspect.signature(KDEClassifier).parameters
    classifier = KDEClassifier(**{name: value for name, value in model.parameters.items() if name in known})
    classifier._adopt(model, model.typed_classes or list(model.classes))
    return classifier
