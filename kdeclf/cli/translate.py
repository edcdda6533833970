"""Flags to the library's own objects. Importing this loads NumPy and pandas."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from kdeclf.arrays import Floats
from kdeclf.cli.options import BadRowPolicy, ColumnFlags, DecisionFlags, GateFlags, ModelFlags, ReadFlags
from kdeclf.decisions import Decider, Policy
from kdeclf.densities import registry
from kdeclf.features.dataset import ColumnChoices
from kdeclf.gate import Bound, parse_bounds
from kdeclf.model import Model
from kdeclf.priors import parse_priors, read_costs
from kdeclf.scoring import Mapper
from kdeclf.tables.names import split_list
from kdeclf.tables.options import ReadOptions
from kdeclf.training.recipe import Recipe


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
    weight = flags.weight and typed(flags.weight)
    return ColumnChoices(
        typed(flags.label), weight, names(flags.features), names(flags.ignore), names(flags.categorical)
    )


def recipe(flags: ModelFlags, priors: str | None) -> Recipe:
    given = {
        "bandwidth": _number(flags.bandwidth, float),
        "covariance": flags.covariance,
        "kernel": flags.kernel,
        "k": _number(flags.k, int),
    }
    options = {name: value for name, value in given.items() if value is not None}
    chosen = "empirical" if priors is None else typed(priors)
    return Recipe(
        flags.backend,
        options,
        flags.scale,
        flags.naive,
        flags.calibrate,
        chosen,
        flags.max_points,
        flags.seed,
    )


def every_recipe(flags: ModelFlags) -> list[Recipe]:
    """For --backend all. auto has no scale to choose and already holds a naive member."""
    blend = recipe(replace(flags, backend="auto", scale=None, naive=False), None)
    return [blend, *(recipe(replace(flags, backend=name), None) for name in registry.names())]


def _number(text: str | None, kind: type[float] | type[int]) -> object:
    with suppress(ValueError):
        return text and kind(text)
    return text


def plain_policy(flags: DecisionFlags) -> Policy:
    """The part that needs no classes, and so can be checked before any file is read."""
    return Policy(min_confidence=flags.min_confidence, novelty=flags.novelty, coverage=flags.coverage)


def policy(flags: DecisionFlags, classes: Sequence[str], empirical: Floats, encoding: str) -> Policy:
    return replace(
        plain_policy(flags),
        priors=None if flags.priors is None else parse_priors(typed(flags.priors), classes, empirical),
        costs=None if flags.costs is None else read_costs(flags.costs, classes, encoding),
    )


def decider(model: Model, flags: DecisionFlags, options: ReadOptions, log_density: bool = False) -> Decider:
    chosen = policy(flags, model.classes, model.sample.priors, options.encoding)
    if chosen.novelty:
        model.novelty.warn_if_blind()
    return Decider(model, replace(chosen, log_density=log_density))


def bounds(gate: GateFlags, deciding: DecisionFlags) -> list[Bound]:
    given = [
        f"--{name.replace('_', '-')}"
        for name, value in vars(deciding).items()
        if value is not None and value is not False
    ]
    return [*parse_bounds("--min", gate.least or [], given), *parse_bounds("--max", gate.most or [], given)]


def mapper(scheduler: str | None, model: bytes, chosen: Policy) -> AbstractContextManager[Mapper | None]:
    if scheduler is None:
        return nullcontext()
    from kdeclf.cluster import cluster_mapper

    return cluster_mapper(scheduler, model, chosen)
