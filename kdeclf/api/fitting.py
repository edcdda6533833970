"""This module holds the classifier's parameters, and turns them and a table into a model."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdeclf.api.arguments import (
    Selection,
    add_column,
    as_column,
    frame_table,
    named_columns,
    scoring_table,
    selected,
    tag_cells,
    typed_labels,
    typed_tags,
)
from kdeclf.api.conventions import ScikitLearnClassifier
from kdeclf.columns.column import Feature, Role
from kdeclf.columns.schema import Roles
from kdeclf.columns.text import Text
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, quoted
from kdeclf.model.model import Model
from kdeclf.model.typed import Typed
from kdeclf.numerics.threads import one_blas_thread, threads
from kdeclf.operations.fit import fit_table
from kdeclf.operations.new_rows import Offer, read_offer
from kdeclf.operations.share import share_model
from kdeclf.operations.update import id_column, update_model
from kdeclf.options.columns import COLUMN_LISTS, NONE, SKIP, ColumnOptions
from kdeclf.options.declaration import Options
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.scoring.batches import work_map
from kdeclf.tables.cells import as_text
from kdeclf.tables.frames import FrameTable, as_frame, cells_of, column_names
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Table
from kdeclf.training.backend_choice import backend_for

FEW_ROWS = 8
"""Up to this many rows are scored without setting up or limiting any threads."""
SHORT_TABLE = 128
"""Up to this many rows are scored without worker threads, unless the model has a text column."""


@dataclass(eq=False, repr=False)
class Fitting(ScikitLearnClassifier):
    """This is the half of `KDEClassifier` that holds its parameters and learns from rows.

    The fields are only a signature, for type checkers and scikit-learn. `FitOptions` and `ColumnOptions` declare
    what they mean, except for `jobs` and `scheduler`, which say where the work is done.
    """

    backend: str = "auto"
    _: KW_ONLY
    bandwidth: str | float | None = None
    covariance: str | None = None
    kernel: str | None = None
    k: str | int | None = None
    scale: str | None = None
    naive: bool = False
    calibrate: bool = False
    priors: str | Mapping[Any, float] | None = "empirical"
    max_points: int | None = None
    encoder: str | os.PathLike[str] | None = None
    seed: int | None = 0
    features: Selection = None
    ignore: Selection = None
    categorical: Selection = None
    dates: Selection = None
    text: Selection = None
    rising: Selection = None
    falling: Selection = None
    date_order: str | None = None
    date_format: str | None = None
    gap: str | float | timedelta | None = None
    label_sep: str | None = None
    blank_label: object = None
    positive: object = None
    threshold: float | None = None
    recall: float | None = None
    precision: float | None = None
    jobs: int | None = None
    scheduler: str | None = None

    _declared = cast(tuple[Any, ...], ())
    """These are the `classes` that `partial_fit` was given, if any."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None, ids: Any = None
    ) -> Self:
        """Return this classifier, fitted to the rows X and their labels y.

        `sample_weight` holds counts: weight 3 is three copies of the row. `groups` and `times` say which rows are held
        out together. `ids` names the rows. Each is one value per row, or a column's name.

        X may also be the path of a file or a folder, with y and the rest as columns' names.
        """
        self.__dict__.pop("_declared", None)
        return self._fit(X, y, sample_weight, groups, times, ids)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, ids: Any) -> Self:
        options = self._fit_options()
        if isinstance(X, str | os.PathLike):
            roles = named_columns(label=y, weight=sample_weight, group=groups, time=times, id=ids)
            with self._training_file(os.fspath(X), roles) as (table, named), work_map(self.scheduler) as workers:
                model = fit_table(table, named, options, workers)
            self._adopt(model, model.labels)
            return self
        frame = as_frame(X)
        labels = as_column(y, "y", len(frame))
        table, named = self._training_frame(frame, labels, sample_weight, groups, times, ids)
        tagged = tag_cells(y)
        if named.blank_label not in (None, SKIP) and not tagged and labels.isna().any():
            # Blank labels become a class, so its type must count toward the dtype of `classes_`.
            labels = pd.Series([*labels.dropna().drop_duplicates(), self._typed_blank(labels)], dtype=object)
        given = typed_tags(tagged[1]) if tagged else typed_labels(labels)
        if tagged and named.blank_label not in (None, SKIP, NONE) and (labels == "").any():
            given |= typed_tags([self.blank_label])
        names = list(map(str, frame.columns)) if column_names(frame) else None
        typed = Typed(names=names, matrix=bool(tagged and tagged[2])).with_labels(given)
        with self._threads(), work_map(self.scheduler) as workers:
            model = fit_table(table, named, options, workers, typed)
        non_features = (column for column in model.schema.columns if not isinstance(column, Feature))
        if unused := [column for column in non_features if column.role not in (Role.IGNORED, Role.GROUP, Role.NAME)]:
            notices.note(f"left out {joined(f'{quoted(column.name)} ({column.role})' for column in unused)}.")
        self._adopt(model, [given.get(label, label) for label in model.labels], labels.infer_objects().dtype)
        return self

    @contextmanager
    def _training_file(self, path: str, roles: dict[str, Any]) -> Iterator[tuple[Table, ColumnOptions]]:
        """Yield the table at this path and the options for its columns. `roles` names its label and the like."""
        with self._threads(), open_tables([path], ReadOptions(), [roles["label"]]) as table:
            yield table, self._choices(table, **roles)

    def _training_frame(
        self, frame: pd.DataFrame, y: Any, sample_weight: Any, groups: Any, times: Any, ids: Any = None
    ) -> tuple[FrameTable, ColumnOptions]:
        """Return the frame as a table with y and the other arguments appended, and the options that name them."""
        table = frame_table(frame)
        choices = self._choices(table, label="y")
        label = str(add_column(table, y, "y"))
        weight = add_column(table, sample_weight, "sample_weight")
        group, time, id_name = (
            given if isinstance(given, str) else add_column(table, given, key)
            for key, given in (("groups", groups), ("times", times), ("ids", ids))
        )
        ignore = (*choices.ignore, time) if time and not isinstance(times, str) else choices.ignore
        if choices.blank_label:
            choices = replace(choices, blank_label=trimmed(str(self._typed_blank(y))))
        return table, replace(choices, label=label, weight=weight, group=group, time=time, id=id_name, ignore=ignore)

    def _typed_blank(self, y: Any) -> object:
        """Return `blank_label` in the type of y's labels. Missing values make whole numbers floats, so it follows."""
        if isinstance(self.blank_label, Integral) and pd.api.types.infer_dtype(y) == "floating":
            return float(self.blank_label)
        return self.blank_label

    def _choices(self, table: Table, **roles: Any) -> ColumnOptions:
        """Return the options for this table's columns. Columns that were listed by position get their names."""
        given = self._keywords(ColumnOptions)
        lists = {name: selected(given[name], table.names) for name in COLUMN_LISTS}
        return ColumnOptions.from_python(given, **lists, **roles)

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        ids: Any = None,
    ) -> Self:
        """Return this classifier with these rows learned, as by `kdeclf update`, or by `fit` the first time.

        `update_` says what changed. `classes` fixes `classes_`: a class without rows yet has probability zero, and any
        other label is an error. Weights, groups, times and ids that were columns of the table at `fit` are read from X.
        """
        fitted = self.__sklearn_is_fitted__()
        if classes is not None:
            declared = tuple(dict.fromkeys(pd.Index(list(classes)).tolist()))
            if fitted and set(declared) != set(self.classes_):
                raise OptionError(f"classes={list(declared)} is not the same as before: {self.classes_.tolist()}.")
            self._declared = declared
        if not fitted:
            return self._fit(X, y, sample_weight, groups, times, ids)
        with self._listing_warnings():
            return self._learn_more(X, y, sample_weight, groups, times, ids)

    @contextmanager
    def _listing_warnings(self) -> Iterator[None]:
        """Record the warnings that are given inside the `with` block, and add them to `update_`."""
        with notices.recording() as record:
            yield
        self.update_: dict[str, Any] = record.added_to(self.update_)

    def _learn_more(self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, ids: Any) -> Self:
        """Update the fitted model with these rows."""
        self._model.require_rows("be updated")
        schema = self._model.schema
        if isinstance(X, str | os.PathLike):
            named = named_columns(label=y, weight=sample_weight, group=groups, time=times, id=ids)
            label = named.pop("label")
            with self._opened(X) as rows:
                return self._update(read_offer(rows, self._model, label, replace(schema.roles, **named)))
        table = self._table(X)
        roles = self._roles_in(table, groups, times, ids)
        labels = as_column(self._truths(y), "y", table.rows)
        roles = replace(roles, weight=add_column(table, sample_weight, "sample_weight") or schema.weight)
        label = add_column(table, labels, "y")
        tagged = tag_cells(y, self.classes_.tolist())
        with self._threads():
            offer = read_offer(table, self._model, str(label), roles)
            return self._update(offer, given=typed_tags(tagged[1]) if tagged else typed_labels(labels))

    def _roles_in(self, table: FrameTable, groups: Any, times: Any, ids: Any) -> Roles:
        """Return the model's roles as this table has them, once those that were passed beside X are added to it."""
        schema = self._model.schema
        passed: dict[str, Any] = {}
        for role, name, given in (("group", "groups", groups), ("time", "times", times), ("id", "ids", ids)):
            column = getattr(schema.roles, role)
            if given is not None and (column is None or (role == "time" and role in schema.roles.found)):
                raise OptionError(
                    f"the model was fitted without {name}, so it cannot take any. Fit it again with them."
                )
            if given is not None:
                passed[role] = given if isinstance(given, str) else add_column(table, given, name)
            elif column and column not in schema.header:
                raise OptionError(f"the model was fitted with {name}. Pass them for these rows too.")
        return replace(schema.roles, **passed)

    def forget(self, ids: Any) -> Self:
        """Return this classifier without the rows of one id or several, as by `kdeclf update --forget`.

        `update_` says what changed.
        """
        self._check_fitted()
        id_column(self._model)
        given = pd.Series([ids] if np.isscalar(ids) else ids if isinstance(ids, pd.Series) else list(ids))
        with self._listing_warnings(), self._threads():
            return self._update(Offer(), as_text(cells_of(given, verbatim=True)).texts)

    def share(self, min_rows: int = 5, keep: str | Sequence[str] = ()) -> Self:
        """Return a new classifier that holds no row, as `kdeclf share` does. This one stays as it is.

        `keep` names the columns whose values identify nobody.
        """
        self._check_fitted()
        with self._threads():
            model = share_model(self._model, min_rows, [keep] if isinstance(keep, str) else keep)[0]
        shared = copy(self)
        vars(shared).pop("update_", None)
        in_model_order = self.classes_[np.argsort(self._order)]
        shared._adopt(model, list(in_model_order[: len(model.labels)]), self.classes_.dtype)
        return shared

    def _update(self, offer: Offer, forget: Sequence[str] = (), given: Mapping[str, Any] | None = None) -> Self:
        """Learn and forget these rows. `given` has the new labels as the caller typed them, by their text."""
        known = self.classes_[np.argsort(self._order)]
        texts = offer.rows.classes if offer.rows and not self._model.has_tags else []
        # A file's new class is a number if the old ones are.
        numeric = known.dtype.kind in "iuf" and all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in texts)
        labels = {text: pd.to_numeric(text) if numeric else text for text in texts}
        labels |= {**(given or {}), **dict(zip(self._model.labels, known, strict=False))}
        model, self.update_ = update_model(self._model, offer, forget, labels)
        classes = [labels.get(text, text) for text in model.labels]
        if self.update_["new_classes"]:
            self._adopt(model, [each.item() if isinstance(each, np.generic) else each for each in classes])
        else:
            self._adopt(model, classes, self.classes_.dtype)
        return self

    def _truths(self, y: Any) -> Any:
        """Return y, with any tags turned into cells of text. A matrix without names has the columns of `classes_`."""
        return tagged[0] if (tagged := tag_cells(y, self.classes_.tolist())) else y

    def _table(self, X: Any) -> FrameTable:
        """Return rows in memory as a table to score, which is read as the training table was."""
        self._check_fitted()
        schema = self._model.schema
        return scoring_table(X, schema, by_name=hasattr(self, "feature_names_in_")).read_with(schema.reading())

    @contextmanager
    def _opened(self, X: Any, options: ReadOptions | None = None) -> Iterator[Table]:
        """Yield the table of rows in memory or at a path, with threads set up to score it.

        Whatever `options` leave open is read as it was in training.
        """
        self._check_fitted()
        schema = self._model.schema
        if isinstance(X, str | os.PathLike):
            with self._threads(), open_tables([os.fspath(X)], schema.reading(options), schema.used_names) as table:
                yield table
        else:
            frame = self._table(X).read_with(schema.reading(options))
            with self._threads(frame):
                yield frame

    def _keywords(self, group: type[Options]) -> dict[str, Any]:
        """Return the parameters that belong to this group of options, as the caller gave them."""
        return {name: getattr(self, name) for name in group.keywords()}

    def _fit_options(self) -> FitOptions:
        """Return the options for a fit, checked against their backend."""
        options = FitOptions.from_python(self._keywords(FitOptions))
        backend_for(options)
        return options

    def _threads(self, table: FrameTable | None = None) -> AbstractContextManager[None]:
        """Return a context that sets up the threads for work on this table, or on one of any length.

        A short table is done before a worker could start, and a few rows never wake the threads of BLAS.
        """
        if self.jobs is not None and not (isinstance(self.jobs, Integral) and self.jobs >= 1):
            raise OptionError(f"jobs={self.jobs!r} is out of range. Give a number from 1 up, or None for all cores.")
        if table is None or table.rows > SHORT_TABLE or (table.rows > FEW_ROWS and self._model.schema.of_kind(Text)):
            return threads(self.jobs)
        return one_blas_thread() if table.rows > FEW_ROWS else nullcontext()

    def _adopt(self, model: Model, labels: list[Any], dtype: object = None) -> None:
        """Make this the classifier's model, and set `classes_` and the other fitted attributes.

        `labels` are the model's labels in its order, in the caller's own types. `_order` holds the position among them
        of each entry of `classes_`.
        """
        typed = model.typed.labels
        if model.has_tags:
            tag_names = dict.fromkeys([*model.labels, *(typed if model.typed.matrix else ())])
            labels = [typed.get(name, name) for name in tag_names]
            dtype = None
        elif self._declared:
            # A file's labels are text. Classes without rows follow the model's own.
            spelled = {str(each): each for each in self._declared} | {each: each for each in self._declared}
            if undeclared := [str(label) for label in labels if label not in spelled]:
                raise OptionError(f"y holds {joined(map(quoted, undeclared))}, which classes does not list.")
            labels = list(dict.fromkeys([*map(spelled.get, labels), *self._declared]))
            dtype = None
        mixed = len({type(label) for label in labels}) > 1
        inferred = object if mixed or isinstance(labels[0], str) else None
        classes = np.array(labels, dtype if isinstance(dtype, np.dtype) else inferred)
        # scikit-learn's metrics assume that classes_ is sorted as NumPy sorts it.
        self._order = np.arange(len(classes)) if mixed else classes.argsort()
        if model.typed.matrix:
            self._order = pd.Index(labels).get_indexer(pd.Index(list(dict.fromkeys([*typed.values(), *labels]))))
        self._model = model
        self._description: dict[str, Any] | None = None
        self.classes_: NDArray[Any] = classes[self._order]
        names = model.schema.inputs
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names != [str(position + 1) for position in range(len(names))]:
            self.feature_names_in_ = np.array(model.typed.names or names, object)
