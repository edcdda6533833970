"""Flags to the library's own objects. Importing this loads NumPy and pandas."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kdeclf.cli.options import BadRowPolicy, ColumnFlags, DecisionFlags, GateFlags, ModelFlags, ReadFlags
from kdeclf.columns.choices import COLUMN_LISTS, ColumnChoices
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.file import parse_model, read_bytes
from kdeclf.operations.asking import Asked
from kdeclf.operations.gate import Bound, parse_bounds
from kdeclf.operations.scoring import Mapper
from kdeclf.tables.names import split_list
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.sources import open_table
from kdeclf.tables.table import Table
from kdeclf.training.recipe import Recipe, recipes_for


def typed(argument: str) -> str:
    """Under an ASCII locale Python hands over other letters as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def names(argument: str | None) -> tuple[str, ...]:
    return split_list(typed(argument or ""))


def read_options(flags: ReadFlags) -> ReadOptions:
    return ReadOptions(
        "\t" if flags.sep in ("tab", "\\t") else flags.sep,
        flags.decimal,
        flags.thousands,
        flags.encoding,
        flags.skip_rows,
        not flags.no_header,
        names(flags.na_values),
        flags.on_bad_rows == BadRowPolicy.SKIP,
    )


def column_choices(flags: ColumnFlags) -> ColumnChoices:
    weight = typed(flags.weight) if flags.weight else None
    lists = map(names, (flags.features, flags.ignore, flags.categorical, flags.dates, flags.free_text))
    return ColumnChoices(
        typed(flags.label), weight, date_order=flags.date_order, **dict(zip(COLUMN_LISTS, lists, strict=True))
    )


def recipes(flags: ModelFlags) -> list[Recipe]:
    return recipes_for(**_recipe_fields(flags))


def recipe(flags: ModelFlags, priors: str | None) -> Recipe:
    return Recipe(**_recipe_fields(flags), priors="empirical" if priors is None else typed(priors))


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


def asked(flags: DecisionFlags, options: ReadOptions, log_density: bool = False) -> Asked:
    costs = ReadOptions(encoding=options.encoding, header=False)
    return Asked(
        None if flags.priors is None else typed(flags.priors),
        None if flags.costs is None else partial(open_table, flags.costs, costs),
        Policy(None, None, flags.min_confidence, flags.novelty, flags.coverage, log_density),
    )


def bounds(gate: GateFlags, deciding: DecisionFlags) -> list[Bound]:
    given = [
        f"--{name.replace('_', '-')}"
        for name, value in vars(deciding).items()
        if value is not None and value is not False
    ]
    return [*parse_bounds("--min", gate.least or [], given), *parse_bounds("--max", gate.most or [], given)]


@contextmanager
def scoring(
    model_path: str, table_path: str, options: ReadOptions, wanted: Asked, scheduler: str | None = None
) -> Iterator[tuple[Table, Decider, Mapper | None]]:
    """What every command that scores a table opens."""
    data = read_bytes(model_path)
    decider = wanted.decider(parse_model(data, model_path))
    with open_table(table_path, options, decider.model.schema.used_names) as table:
        if scheduler is None:
            yield table, decider, None
            return
        from kdeclf.operations.cluster import cluster_mapper

        with cluster_mapper(scheduler, data, decider.policy) as mapper:
            yield table, decider, mapper
