"""This module follows scikit-learn's conventions for a classifier, from 1.5 on, without depending on it."""

import copy
import inspect
import sys
from collections.abc import Mapping
from typing import Any, Self

from kdeclf.errors import NotFittedError, OptionError


class ScikitLearnClassifier:
    """This base class gives a classifier the parameters, tags and metadata routing that scikit-learn expects."""

    _estimator_type = "classifier"
    """scikit-learn 1.5 reads this in place of `__sklearn_tags__`."""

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
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(allow_nan=True, string=True),
        )

    def _more_tags(self) -> dict[str, Any]:
        return {"requires_y": True, "allow_nan": True, "multilabel": True, "X_types": ["2darray", "string"]}

    def get_metadata_routing(self) -> Any:
        """Return which extra arguments of fit and score a Pipeline or a search is to pass on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            for name in self._metadata_of(method):
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Return self, set to ask a Pipeline for these arguments of `fit`, as in `sample_weight=True`."""
        return self._request("fit", requests)

    def set_partial_fit_request(self, **requests: bool | str | None) -> Self:
        """Return self, set to ask a Pipeline for these arguments of `partial_fit`."""
        return self._request("partial_fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Return self, set to ask a Pipeline for these arguments of `score`."""
        return self._request("score", requests)

    def _request(self, method: str, requests: Mapping[str, bool | str | None]) -> Self:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. You can enable it using "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if unknown := requests.keys() - self._metadata_of(method):
            raise OptionError(f"{method} takes no {', '.join(sorted(unknown))}.")
        request = self.get_metadata_routing()
        for name, alias in requests.items():
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self

    def _metadata_of(self, method: str) -> list[str]:
        """Return the names of the method's parameters, other than X and y."""
        return [name for name in inspect.signature(getattr(self, method)).parameters if name not in ("X", "y")]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            # Code written for scikit-learn catches its class, so where that is loaded the error is both.
            theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
            kind = type("NotFittedError", (NotFittedError, theirs), {}) if theirs else NotFittedError
            raise kind("this KDEClassifier is not fitted yet. Call fit, or use kdeclf.load.")
