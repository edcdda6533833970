"""Making a model that holds no row, by fitting again under a floor on the rows that any part may rest on."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.model import Model
from kdeclf.operations.describe import describe_model
from kdeclf.operations.refit import refit, table_of, weighted_up
from kdeclf.options.fitting import ADAPTING, FitOptions
from kdeclf.rows.ids import Forgotten


def share_model(model: Model, min_rows: int) -> tuple[Model, dict[str, Any]]:
    """The shared model, and what `share --json` prints."""
    if not (isinstance(min_rows, Integral) and min_rows >= 2):
        raise OptionError(f"{option('min_rows', min_rows)} is out of range. Give a whole number from 2 up.")
    rows = replace(model.require_rows("be shared"), pool=None)
    options = FitOptions.of(model.parameters)
    if (options.backend, options.bandwidth) == ADAPTING[0]:
        notices.note("learned cells hold single rows, so the shared histogram has a regular grid.")
        options = replace(options, bandwidth=None)
    table = weighted_up(table_of(model, rows), model.class_counts)
    shared = refit(replace(table, min_rows=int(min_rows), forgotten=Forgotten()), options)
    return shared, describe_model(shared) | {"full": describe_model(model)["validation"]}
