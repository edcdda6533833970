"""This file holds the methods of a fitted `KDEClassifier`, which call the same operations as the commands do."""

import copy
import io
import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf.api.arguments import add_column, as_decision_frame, binary_file, decide_options, with_value_column
from kdeclf.api.pickling import Pickling
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.model.decisions import Decider, Decisions, commonest_kind
from kdeclf.model.file import write_model
from kdeclf.model.identity import model_id
from kdeclf.numerics.arrays import Floats
from kdeclf.operations.describe import inspect_model
from kdeclf.operations.drift import drift_table
from kdeclf.operations.evaluate import evaluate_table
from kdeclf.operations.explain import explain_row
from kdeclf.operations.predict import predict_table
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions, skips_bad_rows
from kdeclf.reports.page_files import page_files, require_plotting
from kdeclf.scoring.batches import score_batches
from kdeclf.scoring.decision_options import decider_for_options, default_decider
from kdeclf.scoring.reading import scoring_batches
from kdeclf.scoring.row_kinds import kind_shares
from kdeclf.tables.access import PRIVATE, PUBLIC
from kdeclf.tables.atomic import replacing
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.suffixes import MODELS, refuse_other_formats
from kdeclf.tables.table import Table


class KDEClassifier(Pickling):
    """Classify rows with one density per class and Bayes' rule.

    The parameters are the flags of `kdeclf fit`; None leaves a flag out. `priors` may also map labels to
    probabilities, and `features`, `ignore`, `categorical`, `dates` and `text` list names or positions from zero.
    X is an array, a DataFrame, a dict or a list of dicts, with categories and missing cells as they are.
    It may also be the path of a file or a folder, and then y and the like are the names of its columns.
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's label, of the type that `fit` was given.

        Tags come as lists, or as a 0/1 matrix if `fit` was given one.
        """
        parts = [part.answers for part in self._decisions(X)]
        if self._model.has_tags:
            has_tag = np.concatenate([np.empty((0, len(self._model.labels)), int), *parts])
            matrix = np.pad(has_tag, [(0, 0), (0, len(self._order) - has_tag.shape[1])])[:, self._order]
            if self._model.typed.matrix:
                return matrix
            return pd.Series([self.classes_[row > 0].tolist() for row in matrix]).to_numpy()
        answers = np.concatenate([np.empty(0, int), *parts])
        labels: NDArray[Any] = self.classes_[np.argsort(self._order)[answers]]
        return labels

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the log probabilities as rows x classes, in the order of `classes_`."""
        parts = [part.log_posterior for part in self._decisions(X)]
        log_posterior = np.concatenate([np.empty((0, len(self._model.labels))), *parts])
        # A class that partial_fit was told of, but has no row of, gets a probability of zero.
        if absent := len(self._order) - log_posterior.shape[1]:
            log_posterior = np.hstack([log_posterior, np.full((len(log_posterior), absent), -np.inf)])
        return log_posterior.take(self._order, axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities as rows x classes, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy over the rows that have a label, as `kdeclf evaluate` counts it.

        With tags, a row is right only if all its tags are.
        """
        return float(self.evaluate(X, y, sample_weight)["exact_match" if self._model.has_tags else "accuracy"])

    def decide(
        self,
        X: Any,
        *,
        log_density: bool = False,
        reasons: int | None = None,
        neighbours: int | None = None,
        on_bad_rows: str = "stop",
        **deciding: Any,
    ) -> pd.DataFrame:
        """Return the columns that `kdeclf predict --proba` writes, as a DataFrame with X's index.

        The keywords are its flags: priors, costs, min_confidence, novelty, coverage, by_class, top, reasons,
        neighbours, and positive with threshold, recall or precision. Its `attrs` hold the `threshold` of most
        rows, the `model_id`, and in `kinds` the share of the rows that is of each kind.

        `costs` has true classes down and predicted classes across: a DataFrame, a nested mapping, a matrix in the
        order of `classes_`, or a file's path. A rejected row's prediction is None, and `set` holds lists.

        With `best`, only that many rows come back, best first. `value` is a column's name, or an amount for each row.
        With `on_bad_rows="skip"`, a row that cannot be read keeps its place, with no answer and the status "bad-row".
        """
        self._check_fitted()
        wanted = decide_options(deciding | {"log_density": log_density}, pd.Index(self.classes_).tolist())
        labels = dict(zip(self._model.labels, pd.Index(self.classes_)[np.argsort(self._order)], strict=False))
        reading = ReadOptions(skip_bad_rows=True) if skips_bad_rows(on_bad_rows) else None
        with self._opened(X, reading) as table:
            decider = decider_for_options(with_value_column(wanted, table), self._model, _is_one_record(table))
            predictions = predict_table(table, decider, reasons=reasons or 0, neighbours=neighbours or 0)
            frame = as_decision_frame(predictions, labels, X)
        threshold = decider.threshold(commonest_kind(predictions.kinds))
        frame.attrs["model_id"] = model_id(self._model)
        frame.attrs["kinds"] = kind_shares(self._model, predictions.kinds)
        if threshold is not None:
            frame.attrs["threshold"] = threshold
        return frame

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, *, by: Any = None, **deciding: Any) -> dict[str, Any]:
        """Return the figures that `kdeclf evaluate --json` prints.

        `by` is a column's name or its values. The other keywords are those of `decide`.
        """
        with notices.recording() as record, self._opened(X) as table, self._threads():
            label = add_column(table, self._truths(y), "y")
            weight = add_column(table, sample_weight, "sample_weight")
            by = by if isinstance(by, str) else add_column(table, by, "by")
            wanted = decide_options(deciding, pd.Index(self.classes_).tolist())
            decider = decider_for_options(with_value_column(wanted, table), self._model)
            figures, _ = evaluate_table(table, decider, label, weight, by=by)
        return record.added_to(figures)

    def drift(self, X: Any) -> dict[str, Any]:
        """Return what `kdeclf drift --json` prints, which is how each column of X differs from training."""
        with notices.recording() as record, self._opened(X) as table, self._threads():
            drift = drift_table(table, decider_for_options(DecideOptions(novelty=True), self._model))
        return record.added_to(drift.figures)

    def explain(self, X: Any, row: int = 0, **deciding: Any) -> dict[str, Any]:
        """Return what `kdeclf explain --json` prints for the row at this position, counted from zero.

        The keywords are those of `decide`.
        """
        if not isinstance(row, Integral):
            raise OptionError(f"row={row!r} is not a position. Give a whole number from 0 up.")
        if unexpected := deciding.keys() & {"log_density", "best", "value"}:
            raise TypeError(f"unexpected keyword {', '.join(sorted(unexpected))}")
        with notices.recording() as record, self._opened(X) as table, self._threads():
            wanted = decide_options(deciding, pd.Index(self.classes_).tolist())
            explanation = explain_row(decider_for_options(wanted, self._model), table, int(row))
        return record.added_to(explanation)

    def describe(self) -> dict[str, Any]:
        """Return the description of the model that `kdeclf inspect --json` prints."""
        self._check_fitted()
        if self._description is None:
            with notices.recording() as record, self._threads():
                description = inspect_model(self._model)
            self._description = record.added_to(description)
        return copy.deepcopy(self._description)

    def model_card(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        figures: str | os.PathLike[str] | None = None,
        axes: str | Sequence[str] = (),
    ) -> str:
        """Return the page of `kdeclf inspect --report` as HTML, and write it to `path` if that is given.

        `figures` is a folder for each plot as SVG, and `axes` names the columns of the decision regions.
        """
        self._check_fitted()
        require_plotting("model_card")
        from kdeclf.reports.card import card_page, chosen_axes

        chosen = chosen_axes(self._model, [axes] if isinstance(axes, str) else list(map(str, axes)))
        page_path = None if path is None else os.fspath(path)
        folder = None if figures is None else os.fspath(figures)
        access = PUBLIC if self._model.min_rows else PRIVATE
        with page_files("inspect", page_path, folder, access) as write_page, self._threads():
            page = card_page("Model card", self._model, self.describe(), chosen)
            write_page(page)
        return page.html

    @property
    def model_id_(self) -> str | None:
        """Return the short id that names this model in every report. Saving and loading keep it."""
        self._check_fitted()
        return model_id(self._model)

    @property
    def feature_importances_(self) -> Floats:
        """Return, for each column of X, how much the held-out Brier score rises when that column is shuffled.

        It is computed on first use.
        """
        importance = self.describe()["importance"]
        return np.array([importance.get(name, 0.0) for name in self._model.schema.inputs])

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Write the model file that `kdeclf fit` writes. If it holds rows, only its owner may read it."""
        self._check_fitted()
        if not isinstance(path, str | os.PathLike):
            self._write_to(binary_file(path, "write"))
            return
        refuse_other_formats(os.fspath(path), "a model", MODELS)
        with replacing(os.fspath(path), PUBLIC if self._model.min_rows else PRIVATE) as stream:
            write_model(self._model, stream)

    def _write_to(self, file: BinaryIO) -> None:
        """Write the model to an open file.

        A raw file may take only part of a write, and says how much it took. Any other file gets one single write,
        because it may not return a count.
        """
        if isinstance(file, io.RawIOBase):
            write_model(self._model, file)
        else:
            buffer = io.BytesIO()
            write_model(self._model, buffer)
            file.write(buffer.getvalue())

    def _decisions(self, X: Any) -> list[Decisions]:
        """Return the model's own decisions for each batch of X. Its decider is kept for the next call."""
        with self._opened(X) as table:
            model = self._model
            for_records = _is_one_record(table)
            decider = model.prepared((Decider, for_records), lambda: default_decider(model, for_records))
            return [scored.decisions for scored in score_batches(scoring_batches(table, model), decider)]


def _is_one_record(table: Table) -> bool:
    """Return whether the table is a single row in memory. A caller who scores one is likely to score many more."""
    return isinstance(table, FrameTable) and table.rows == 1
