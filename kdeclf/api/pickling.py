"""This file pickles a classifier as the bytes of its model file, so that a pickle is as small and as durable."""

import copy
import io
from typing import Any, Self

import numpy as np

from kdeclf.api.fitting import Fitting
from kdeclf.model.file import parse_model, write_model

_DERIVED = ("_model", "_order", "_description", "classes_", "n_features_in_", "feature_names_in_")
"""These attributes are left out of a pickle, because `_adopt` makes them again from the model."""


class Pickling(Fitting):
    """This is the part of `KDEClassifier` that `pickle`, joblib and `copy` call."""

    def __getstate__(self) -> dict[str, Any]:
        """Return the parameters and, once it is fitted, the model file with the labels as the caller typed them."""
        state = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        if self.__sklearn_is_fitted__():
            file = io.BytesIO()
            write_model(self._model, file)
            state["model_file"] = file.getvalue()
            state["labels"] = self.classes_[np.argsort(self._order)][: len(self._model.labels)]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "model_file" in state:
            labels = vars(self).pop("labels")
            model = parse_model(vars(self).pop("model_file"), "the pickled classifier")
            self._adopt(model, list(labels), labels.dtype)

    def __copy__(self) -> Self:
        """Return a classifier that shares this one's model, which never changes."""
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, copies: dict[int, Any]) -> Self:
        """Return a classifier with its own parameters, which shares the model too."""
        twin = type(self).__new__(type(self))
        for name, value in vars(self).items():
            vars(twin)[name] = value if name == "_model" else copy.deepcopy(value, copies)
        return twin
