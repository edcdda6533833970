"""The classifier's parameters, and how they and a table become a model."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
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
from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, quoted
from kdeclf.model.model import Model
from kdeclf.numerics.threads import threads
from kdeclf.operations.fit import fit_table
from kdeclf.operations.new_cases import Given, read_cases
from kdeclf.operations.share import share_model
from kdeclf.operations.update import id_column, update_model
from kdeclf.options.columns import COLUMN_LISTS, ColumnOptions
from kdeclf.options.declaration import Options
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.scoring.batches import work_map
from kdeclf.tables.access import access_of
from kdeclf.tables.cells import as_text
from kdeclf.tables.frames import FrameTable, as_frame, cells_of, column_names
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Table
from kdeclf.training.backend_choice import backend_for

FEW_ROWS = 8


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
    date_order: str | None = None
    date_format: str | None = None
    label_sep: str | None = None
    positive: object = None
    threshold: float | None = None
    recall: float | None = None
    precision: float | None = None
    jobs: int | None = None
    scheduler: str | None = None

    _access = access_of([])
    """Who may read the files that the model's rows came from."""
    _declared = cast(tuple[Any, ...], ())
    """The `classes` of `partial_fit`, if it was given any."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None, ids: Any = None
    ) -> Self:
        """`sample_weight` holds counts: weight 3 is three copies of the row.

        `groups` and `times` say which rows are held out together. `ids` names the rows. Each is one value per
        row, or a column's name. X may also be the path of a file or a folder, with y and the rest as columns' names.
        """
        self.__dict__.pop("_declared", None)
        return self._fit(X, y, sample_weight, groups, times, ids)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, ids: Any) -> Self:
        recipe = self._fit_options()
        if isinstance(X, str | os.PathLike):
            roles = named_columns(label=y, weight=sample_weight, group=groups, time=times, id=ids)
            with self._training_file(os.fspath(X), roles) as (rows, choices), work_map(self.scheduler) as each:
                model = fit_table(rows, choices, recipe, each)
            self._adopt(model, model.classes)
            self._access = access_of([os.fspath(X)])
            return self
        frame = as_frame(X)
        labels = as_column(y, "y", len(frame))
        table, choices = self._training_frame(frame, labels, sample_weight, groups, times, ids)
        with self._threads(), work_map(self.scheduler) as each:
            model = fit_table(table, choices, recipe, each)
        if model.tags and (tagged := tag_cells(y)):
            model = replace(model, tags=replace(model.tags, typed=tagged[1], matrix=tagged[2]))
        # Weights, groups and times that were passed beside X are no columns of it, nor of a file for this model.
        header, added = table.names[: frame.shape[1] + 1], table.names[frame.shape[1] + 1 :]
        columns = tuple(column for column in model.schema.columns if column.name not in added)
        clock = None if choices.time in added else model.schema.clock
        schema = replace(model.schema, columns=columns, weight=None, header=tuple(header), clock=clock)
        others = (column for column in columns if not isinstance(column, Feature))
        if unused := [column for column in others if column.role not in (Role.IGNORED, Role.GROUP, Role.NAME)]:
            notices.note(f"left out {joined(f'{quoted(column.name)} ({column.role})' for column in unused)}.")
        names = list(map(str, frame.columns)) if column_names(frame) else None
        parameters = model.parameters | {"ignore": [name for name in choices.ignore if name not in added] or None}
        known = model.plan.known_groups
        plan = replace(model.plan, known_groups=known.emptied()) if known and choices.group in added else model.plan
        model = replace(model, plan=plan, schema=schema, parameters=parameters, typed_names=names)
        self._access = access_of([])
        return self._with_labels(model, typed_labels(labels), labels.infer_objects().dtype)

    @contextmanager
    def _training_file(self, path: str, roles: dict[str, Any]) -> Iterator[tuple[Table, ColumnOptions]]:
        with self._threads(), open_tables([path], ReadOptions(), [roles["label"]]) as table:
            yield table, self._choices(table, **roles)

    def _training_frame(
        self, frame: pd.DataFrame, y: Any, sample_weight: Any, groups: Any, times: Any, ids: Any = None
    ) -> tuple[FrameTable, ColumnOptions]:
        choices = self._choices(table := frame_table(frame), label="y")
        label, weight = str(add_column(table, y, "y")), add_column(table, sample_weight, "sample_weight")
        group, time, named = (
            given if isinstance(given, str) else add_column(table, given, key)
            for key, given in (("groups", groups), ("times", times), ("ids", ids))
        )
        ignore = (*choices.ignore, time) if time and not isinstance(times, str) else choices.ignore
        return table, replace(choices, label=label, weight=weight, group=group, time=time, id=named, ignore=ignore)

    def _choices(self, table: Table, **roles: Any) -> ColumnOptions:
        """Return the options for this table's columns, with those that were listed by position named."""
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
        """`kdeclf update`, or `fit` the first time. `update_` says what changed.

        `classes` fixes `classes_`: a class without rows yet has probability zero, and any other label is an error.
        Weights, groups, times and ids that were columns of the table at `fit` are read from X.
        """
        fitted = self.__sklearn_is_fitted__()
        if classes is not None:
            declared = tuple(dict.fromkeys(pd.Index(list(classes)).tolist()))
            if fitted and set(declared) != set(self.classes_):
                raise OptionError(f"classes={list(declared)} is not the same as before: {self.classes_.tolist()}.")
            self._declared = declared
        if not fitted:
            return self._fit(X, y, sample_weight, groups, times, ids)
        roles = dict(self._model.require_cases("be updated").roles)
        if isinstance(X, str | os.PathLike):
            roles |= named_columns(label=y, weight=sample_weight, group=groups, time=times, id=ids)
            self._access |= access_of([os.fspath(X)])
            with self._opened(X) as rows:
                return self._updated(update_model(self._model, read_cases(rows, self._model, roles)), {})
        table = self._table(X)
        for role, name, given in (("group", "groups", groups), ("time", "times", times), ("id", "ids", ids)):
            if given is not None and roles[role] is None:
                raise OptionError(
                    f"the model was fitted without {name}, so it cannot take any. Fit it again with them."
                )
            if given is not None:
                roles[role] = given if isinstance(given, str) else add_column(table, given, name)
            elif roles[role] and roles[role] not in self._model.schema.header:
                raise OptionError(f"the model was fitted with {name}. Pass them for these rows too.")
        labels = as_column(self._truths(y), "y", table.rows)
        weight = add_column(table, sample_weight, "sample_weight") or self._model.schema.weight
        roles |= {"label": add_column(table, labels, "y"), "weight": weight}
        typed = typed_tags(tagged[1]) if (tagged := tag_cells(y, self.classes_.tolist())) else typed_labels(labels)
        with self._threads():
            return self._updated(update_model(self._model, read_cases(table, self._model, roles)), typed)

    def forget(self, ids: Any) -> Self:
        """`kdeclf update --forget`, for one id or several. `update_` says what changed."""
        self._check_fitted()
        id_column(self._model)
        given = pd.Series([ids] if np.isscalar(ids) else ids if isinstance(ids, pd.Series) else list(ids))
        with self._threads():
            return self._updated(update_model(self._model, Given(), as_text(cells_of(given, verbatim=True)).texts), {})

    def share(self, min_rows: int = 5) -> Self:
        """`kdeclf share`: a new classifier that holds no row. This one stays as it is."""
        self._check_fitted()
        with self._threads():
            model, shared = share_model(self._model, min_rows)[0], copy(self)
        vars(shared).pop("update_", None)
        shared._adopt(model, list(self.classes_[np.argsort(self._order)][: len(model.classes)]), self.classes_.dtype)
        return shared

    def _updated(self, result: tuple[Model, dict[str, Any]], labels: dict[str, Any]) -> Self:
        (model, changes), known = result, self.classes_[np.argsort(self._order)]
        if tags := model.tags:
            typed = [*(tags.typed or ()), *(labels[tag] for tag in changes["new_classes"] if tag in labels)]
            model = replace(model, tags=replace(tags, typed=typed or None))
        # A file's new class is a number if the old ones are.
        numeric = known.dtype.kind in "iuf" and all(re.fullmatch(r"-?\d+(\.\d+)?", each) for each in model.classes)
        read = {label: pd.to_numeric(label) if numeric else label for label in model.classes}
        labels = read | labels | dict(zip(self._model.classes, known, strict=False))
        self._with_labels(model, labels, None if changes["new_classes"] else self.classes_.dtype)
        self.update_ = changes
        return self

    def _with_labels(self, model: Model, given: dict[str, Any], dtype: object) -> Self:
        typed = [] if model.tags else [given[label] for label in model.classes]
        plain = [label.item() if isinstance(label, np.generic) else label for label in typed]
        storable = all(isinstance(label, int | float | str) for label in plain)
        model = replace(model, typed_classes=plain if storable and plain else None)
        self._adopt(model, plain if dtype is None else typed, dtype)
        return self

    def _truths(self, y: Any) -> Any:
        """A bare matrix has the columns of `classes_`."""
        return tagged[0] if (tagged := tag_cells(y, self.classes_.tolist())) else y

    def _table(self, X: Any) -> FrameTable:
        self._check_fitted()
        schema = self._model.schema
        return scoring_table(X, schema, by_name=hasattr(self, "feature_names_in_")).read_with(schema.reading())

    @contextmanager
    def _opened(self, X: Any, options: ReadOptions | None = None) -> Iterator[Table]:
        """Rows in memory or at a path, with threads to score them. What `options` leave open is read as at the fit."""
        self._check_fitted()
        schema = self._model.schema
        if isinstance(X, str | os.PathLike):
            with self._threads(), open_tables([os.fspath(X)], schema.reading(options), schema.used_names) as table:
                yield table
        else:
            with self._threads(frame := self._table(X).read_with(schema.reading(options))):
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
        """A few rows are done before a thread could start."""
        if self.jobs is not None and not (isinstance(self.jobs, Integral) and self.jobs >= 1):
            raise OptionError(f"jobs={self.jobs!r} is out of range. Give a number from 1 up, or None for all cores.")
        return nullcontext() if table and table.rows <= FEW_ROWS else threads(self.jobs)

    def _adopt(self, model: Model, labels: list[Any], dtype: object = None) -> None:
        if tags := model.tags:
            typed = typed_tags(tags.typed or ())
            every = dict.fromkeys([*tags.names, *(typed if tags.matrix else ())])
            labels, dtype = [typed.get(name, name) for name in every], None
        elif self._declared:
            # A file's labels are text. Classes without rows follow the model's own.
            spelled = {str(each): each for each in self._declared} | {each: each for each in self._declared}
            if others := [str(label) for label in labels if label not in spelled]:
                raise OptionError(f"y holds {joined(map(quoted, others))}, which classes does not list.")
            labels, dtype = list(dict.fromkeys([*map(spelled.get, labels), *self._declared])), None
        mixed = len({type(label) for label in labels}) > 1
        inferred = object if mixed or isinstance(labels[0], str) else None
        classes = np.array(labels, dtype if isinstance(dtype, np.dtype) else inferred)
        # scikit-learn's metrics assume that classes_ is sorted as NumPy sorts it.
        self._order = np.arange(len(classes)) if mixed else classes.argsort()
        if tags and tags.matrix:
            self._order = pd.Index(labels).get_indexer(pd.Index(list(dict.fromkeys([*typed.values(), *labels]))))
        self._model = model
        self._description: dict[str, Any] | None = None
        self.classes_: NDArray[Any] = classes[self._order]
        names = model.schema.inputs
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names != [str(position + 1) for position in range(len(names))]:
            self.feature_names_in_ = np.array(model.typed_names or names, object)
