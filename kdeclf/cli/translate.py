"""Flags to the library's own objects. Importing this loads NumPy and pandas."""

import glob
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kdeclf.cli.options import (
    BadRowPolicy,
    ColumnFlags,
    DecisionFlags,
    GateFlags,
    ModelFlags,
    OutputFlags,
    ReadFlags,
    TargetFlags,
)
from kdeclf.columns.choices import COLUMN_LISTS, ColumnChoices
from kdeclf.errors import OptionError
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.file import read_model
from kdeclf.model.thresholds import Target
from kdeclf.numerics.threads import Map
from kdeclf.scoring.batches import work_map
from kdeclf.scoring.decision_options import DecisionOptions
from kdeclf.statistics.gate import Bound, Metrics, parse_bound
from kdeclf.tables.names import split_list
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.sources import open_table, open_tables
from kdeclf.tables.table import Table
from kdeclf.training.recipe import Recipe, recipes_for


def typed(argument: str) -> str:
    """Under an ASCII locale Python hands over other letters as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def names(argument: str | None) -> tuple[str, ...]:
    return split_list(typed(argument or ""))


def kept(flags: OutputFlags) -> tuple[str, ...] | None:
    """None for every column."""
    if flags.keep and flags.keep_all:
        raise OptionError("--keep and --keep-all do not go together. Give one of them.")
    return None if flags.keep_all else names(flags.keep)


def expanded(paths: list[str]) -> list[str]:
    """Windows' shell leaves patterns to the program."""
    if sys.platform == "win32":
        paths = [found for path in paths for found in sorted(glob.glob(path)) or [path]]
    return paths


def read_options(flags: ReadFlags) -> ReadOptions:
    return ReadOptions(
        "\t" if flags.sep in ("tab", "\\t") else flags.sep,
        flags.decimal,
        flags.thousands,
        flags.encoding,
        flags.skip_rows,
        not flags.no_header,
        # An empty list still counts as given, and so sets a model's own aside.
        () if flags.na_values is None else names(flags.na_values) or ("",),
        flags.on_bad_rows == BadRowPolicy.SKIP,
        flags.sheet and typed(flags.sheet),
        flags.header_rows,
        date_order=flags.date_order,
    )


def column_choices(flags: ColumnFlags, reading: ReadFlags) -> ColumnChoices:
    lists = map(names, (flags.features, flags.ignore, flags.categorical, flags.dates, flags.free_text))
    given: dict[str, Any] = {key: typed(name) for key in ("weight", "group", "time") if (name := getattr(flags, key))}
    given |= {"id": flags.case_id and typed(flags.case_id)} | dict(zip(COLUMN_LISTS, lists, strict=True))
    return ColumnChoices(
        typed(flags.label),
        date_order=reading.date_order,
        date_format=flags.date_format,
        label_sep=flags.label_sep,
        **given,
    )


def recipes(flags: ModelFlags) -> list[Recipe]:
    return recipes_for(**_recipe_fields(flags))


def recipe(flags: ModelFlags, priors: str | None, aim: TargetFlags) -> Recipe:
    return Recipe(**_recipe_fields(flags), priors="empirical" if priors is None else typed(priors), target=_target(aim))


def _recipe_fields(flags: ModelFlags) -> dict[str, Any]:
    given = {
        "bandwidth": _number(flags.bandwidth, float),
        "covariance": flags.covariance,
        "kernel": flags.kernel,
        "k": _number(flags.k, int),
    }
    options = {name: value for name, value in given.items() if value is not None}
    return {name: value for name, value in vars(flags).items() if name not in given} | {"options": options}


def _number(text: str | None, kind: type[float] | type[int]) -> object:
    with suppress(ValueError):
        return text and kind(text)
    return text


def _target(flags: TargetFlags) -> Target:
    return Target(flags.positive and typed(flags.positive), flags.threshold, flags.recall, flags.precision)


def asked(flags: DecisionFlags, aim: TargetFlags, options: ReadOptions, log_density: bool = False) -> DecisionOptions:
    costs = ReadOptions(encoding=options.encoding, header=False)
    plain = {name: value for name, value in vars(flags).items() if name not in ("priors", "costs")}
    return DecisionOptions(
        None if flags.priors is None else typed(flags.priors),
        None if flags.costs is None else partial(open_table, flags.costs, costs),
        Policy(**plain, log_density=log_density, target=_target(aim)),
    )


def bounds(gate: GateFlags, metrics: Metrics, deciding: DecisionFlags | None = None) -> list[Bound]:
    given = [
        name for name, value in (vars(deciding) if deciding else {}).items() if value is not None and value is not False
    ]
    texts = [("--min", text) for text in gate.least or []] + [("--max", text) for text in gate.most or []]
    return [parse_bound(flag, typed(text), metrics, given) for flag, text in texts]


@contextmanager
def scoring(
    model_path: str,
    encoder: str | None,
    paths: list[str],
    options: ReadOptions,
    wanted: DecisionOptions,
    scheduler: str | None = None,
) -> Iterator[tuple[Table, Decider, Map]]:
    """What every command that scores a table opens."""
    decider = wanted.decider(read_model(model_path, encoder))
    options = decider.model.schema.reading(options)
    with open_tables(expanded(paths), options, decider.model.schema.used_names) as table, work_map(scheduler) as each:
        yield table, decider, each
