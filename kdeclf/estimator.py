"""The Python interface, in scikit-learn's conventions but without depending on it."""

import inspect
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kdeclf import notices
from kdeclf.arrays import Floats
from kdeclf.decisions import Decider, Decisions, Policy
from kdeclf.errors import DataError, NotFittedError, OptionError, joined, quoted
from kdeclf.features.labels import ClassFinder
from kdeclf.features.memory import Selection, as_column, dataset_of, input_names, scoring_batch
from kdeclf.features.roles import USED, Role
from kdeclf.files import replacing
from kdeclf.model import Model
from kdeclf.parallel import spans, threads
from kdeclf.scoring import batch_rows
from kdeclf.store.file import read_model, write_model
from kdeclf.tables.batch import BadRows
from kdeclf.tables.frames import as_frame, words_of
from kdeclf.tables.names import tidy
from kdeclf.training.fit import fit_model
from kdeclf.training.recipe import Recipe
from kdeclf.watch import Watch


class KDEClassifier:
    """Classify rows with one density per class and Bayes' rule.

    The parameters are the flags of `kdeclf fit`; None leaves a flag out. `priors` may also map labels to
    probabilities, and `features`, `ignore` and `categorical` list names or positions from zero.
    X is an array or a DataFrame, with categories and gaps as they are.
    """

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
        self.jobs = jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` holds counts: weight 3 is three copies of the row."""
        recipe, frame = self._recipe(), as_frame(X)
        labels = as_column(y, "y", len(frame))
        weights = None if sample_weight is None else as_column(sample_weight, "sample_weight", len(frame))
        with threads(self._jobs()):
            model = fit_model(dataset_of(frame, labels, weights, self.features, self.ignore, self.categorical), recipe)
        unused = [column for column in model.schema.columns if column.role not in (*USED, Role.IGNORED)]
        if unused:
            notices.note(f"left out {joined(f'{quoted(column.name)} ({column.role})' for column in unused)}.")
        given = {tidy(str(label)): label for label in labels.dropna().drop_duplicates().tolist()}
        typed = [given[label] for label in model.classes]
        plain = [label.item() if isinstance(label, np.generic) else label for label in typed]
        storable = all(isinstance(label, int | float | str) for label in plain)
        self._adopt(replace(model, typed_classes=plain if storable else None), typed, labels.infer_objects().dtype)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels, of the type that `fit` was given."""
        answers = np.concatenate([part.answers for part in self._decide(X)])
        labels: NDArray[Any] = self.classes_[np.argsort(self._order)[answers]]
        return labels

    def predict_log_proba(self, X: Any) -> Floats:
        """Rows x classes, in the order of `classes_`."""
        return np.vstack([part.log_posterior for part in self._decide(X)])[:, self._order]

    def predict_proba(self, X: Any) -> Floats:
        """Rows x classes, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy over the rows that have a label, as `kdeclf evaluate` counts it."""
        answers = np.concatenate([part.answers for part in self._decide(X)])
        labels, finder = words_of(as_column(y, "y", len(answers))), ClassFinder(self._model.classes)
        weights = labels.map(lambda label: bool(tidy(label)), float)
        if sample_weight is not None:
            weights *= as_column(sample_weight, "sample_weight", len(answers)).to_numpy(float)
        if not weights.sum() > 0:
            raise DataError("y has no labelled row of positive weight to score.")
        return float(np.average(labels.map(finder.find, object) == answers, weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `kdeclf fit` writes."""
        self._check_fitted()
        with replacing(os.fspath(path)) as stream:
            write_model(self._model, stream)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        valid = self.get_params()
        for name, value in params.items():
            if name not in valid:
                raise OptionError(f"{name} is not a parameter. Choose from {', '.join(valid)}.")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            "classifier",
            TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=True, string=True),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _recipe(self) -> Recipe:
        given = {"bandwidth": self.bandwidth, "covariance": self.covariance, "kernel": self.kernel, "k": self.k}
        options = {name: value for name, value in given.items() if value is not None}
        priors = (
            {str(label): p for label, p in self.priors.items()}
            if isinstance(self.priors, Mapping)
            else "empirical"
            if self.priors is None
            else str(self.priors)
        )
        return Recipe(
            self.backend,
            options,
            self.scale,
            bool(self.naive),
            bool(self.calibrate),
            priors,
            self.max_points,
            0 if self.seed is None else self.seed,
        )

    def _jobs(self) -> int | None:
        if self.jobs is not None and not (isinstance(self.jobs, Integral) and self.jobs >= 1):
            raise OptionError(f"jobs={self.jobs!r} is out of range. Give a number from 1 up, or None for all cores.")
        return self.jobs

    def _adopt(self, model: Model, labels: list[Any], dtype: object = None) -> None:
        mixed = len({type(label) for label in labels}) > 1
        classes = np.array(
            labels, dtype if isinstance(dtype, np.dtype) else object if mixed or isinstance(labels[0], str) else None
        )
        # scikit-learn's metrics assume that classes_ is sorted as NumPy sorts it.
        self._order = np.arange(len(classes)) if mixed else classes.argsort()
        self._model = model
        self.classes_: NDArray[Any] = classes[self._order]
        names = input_names(model.schema)
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names != [str(position + 1) for position in range(len(names))]:
            self.feature_names_in_ = np.array(names, object)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            # Code written for scikit-learn catches its class, so where that is loaded the error is both.
            theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
            kind = type("NotFittedError", (NotFittedError, theirs), {}) if theirs else NotFittedError
            raise kind("this KDEClassifier is not fitted yet. Call fit, or use kdeclf.load.")

    def _decide(self, X: Any) -> list[Decisions]:
        self._check_fitted()
        model = self._model
        batch = scoring_batch(as_frame(X), model.schema, by_name=hasattr(self, "feature_names_in_"))
        matrix = model.schema.encode(batch)
        BadRows(skip=False).settle(batch)
        decider, watch = Decider(model, Policy()), Watch(model)
        with threads(self._jobs()):
            parts = [decider.decide(matrix[span]) for span in spans(len(matrix), batch_rows(model)) or [slice(0)]]
        watch.see(batch, matrix)
        watch.see_unsupported(batch.lines[np.concatenate([part.unsupported for part in parts])])
        watch.warn()
        return parts


def load(path: str | os.PathLike[str]) -> KDEClassifier:
    """Open a model file written by `kdeclf fit` or `KDEClassifier.save`. This never runs code from it."""
    model = read_model(os.fspath(path))
    known = inspect.signature(KDEClassifier).parameters
    classifier = KDEClassifier(**{name: value for name, value in model.parameters.items() if name in known})
    classifier._adopt(model, model.typed_classes or list(model.classes))
    return classifier
