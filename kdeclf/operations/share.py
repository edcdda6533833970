"""This module makes a model that holds no row, by fitting again so that no part rests on only a few people."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from kdeclf.errors import OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import for_caller, listed, option
from kdeclf.model.model import Model
from kdeclf.operations.describe import describe_model
from kdeclf.operations.refit import refit, table_of, weighted_up
from kdeclf.options.fitting import ADAPTING, FitOptions
from kdeclf.rows.ids import Forgotten
from kdeclf.tables.names import match_names
from kdeclf.training.sharing import BLURRED, WITHHELD

LARGE_LOSS = 0.02
"""A larger loss of accuracy than this is worth a warning, even if no column was left out."""


def share_model(model: Model, min_rows: int, keep: Sequence[str] = ()) -> tuple[Model, dict[str, Any]]:
    """Return the shared model, and what `share --json` prints. `keep` names the columns that identify nobody."""
    if not (isinstance(min_rows, Integral) and min_rows >= 2):
        raise OptionError(f"{option('min_rows', min_rows)} is out of range. Give a whole number from 2 up.")
    rows = replace(model.require_rows("be shared"), pool=None)
    options = FitOptions.of(model.parameters)
    if (options.backend, options.bandwidth) == ADAPTING[0]:
        notices.note("learned cells hold single rows, so the shared histogram has a regular grid.")
        options = replace(options, bandwidth=None)
    table = weighted_up(table_of(model, rows), model.class_counts)
    table = replace(table, min_rows=int(min_rows), kept=_kept_columns(model, keep), forgotten=Forgotten())
    shared = refit(table, options)
    description = describe_model(shared)
    full = describe_model(model)
    _tell_cost(shared, description, full, table.kept)
    _tell_cost_of_histories(description, full)
    return shared, description | {"full": full["validation"], "full_familiar": full["held_out_familiar"]}


def _kept_columns(model: Model, keep: Sequence[str]) -> tuple[str, ...]:
    """Return the `keep` names as the model spells them. One that is neither a feature nor the group is an error."""
    group = model.schema.roles.group
    names = list(dict.fromkeys([*model.schema.used_names, *([group] if group else [])]))
    wanted = list(map(str, keep))
    places = match_names(wanted, names)
    if unknown := [name for name in wanted if name not in places]:
        raise OptionError(
            f"{option('keep')} names {listed(unknown)}, which the model does not use. Choose among {listed(names, 30)}."
        )
    return tuple(names[place] for place in places.values())


def _tell_cost(shared: Model, description: dict[str, Any], full: dict[str, Any], kept: tuple[str, ...]) -> None:
    """Tell which columns were left out or blurred, how familiar rows fare without them, and how to keep them."""
    withheld = [str(each.column) for each in shared.findings if each.code == WITHHELD]
    blurred = [str(each.column) for each in shared.findings if each.code == BLURRED]
    if not (withheld or blurred):
        return
    steps = [f"left out {listed(withheld)}"] if withheld else []
    steps += [f"blurred {listed(blurred)}"] if blurred else []
    message = f"{' and '.join(steps)}, whose values could identify someone."
    metric = "micro_f1" if shared.has_tags else "accuracy"
    before = (full["held_out_familiar"] or full["validation"]).get(metric)
    after = (description["held_out_familiar"] or description["validation"]).get(metric)
    loss = 0.0
    if before is not None and after is not None:
        loss = before - after
        figure = "Micro F1" if shared.has_tags else "Accuracy on familiar rows"
        message += f" {figure} goes from {before:.3f} to {after:.3f}."
    message += f" If they identify nobody, pass {_keep_option([*kept, *withheld, *blurred])}."
    if withheld or loss > LARGE_LOSS:
        notices.warn("withheld", message)
    else:
        notices.note(message)


def _tell_cost_of_histories(description: dict[str, Any], full: dict[str, Any]) -> None:
    """Tell that the full model's histories were left out, and how the next period's rows fare without them."""
    if not (keys := [history["key"] for history in full["histories"]]):
        return
    before = full["held_out_next"]
    after = description["held_out_later"] or description["validation"]
    message = f"left out the history of {listed(keys)}, which is made of single rows."
    if before and "accuracy" in after:
        message += f" Accuracy in the next period goes from {before['accuracy']:.3f} to about {after['accuracy']:.3f}."
    notices.warn("withheld", message)


def _keep_option(names: list[str]) -> str:
    """Return the option that keeps these columns, ready to paste."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return for_caller(option("keep", line.getvalue()), option("keep", names))
