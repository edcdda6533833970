"""This module declares the flags that several commands share, and turns groups of options into Typer's parameters.

A command takes a whole group as one parameter; `grouped` shows Typer the group's flags instead. The groups that Python
shares are declared in `kdeclf.options`. Those here belong to the command line alone.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from enum import Enum
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

from kdeclf.options.columns import WEIGHT
from kdeclf.options.declaration import Flag, Options


def text(metavar: str, description: str, *names: str) -> Any:
    """Return Typer's option for a flag that takes a value."""
    return Option(*names, metavar=metavar, help=description, show_default=False)


def switch(name: str, description: str) -> Any:
    """Return Typer's option for a flag that takes no value."""
    return Option(name, help=description)


ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file written by fit.")]
_FORMATS = "CSV, Parquet, Excel, JSON Lines or ARFF, compressed or not; a folder; or - for stdin."
TablePath = Annotated[str, Argument(metavar="TABLE", help=_FORMATS)]
TablePaths = Annotated[list[str], Argument(metavar="TABLE...", help=f"{_FORMATS} Several are read as one.")]
PipedTablePaths = Annotated[
    list[str] | None, Argument(metavar="[TABLE...]", help=f"{_FORMATS} Default: stdin.", show_default=False)
]
Json = Annotated[bool, switch("--json", "Print JSON instead of text.")]
Report = Annotated[str | None, text("FILE.html", "Also write a self-contained page with plots.")]
FigureFolder = Annotated[str | None, text("FOLDER", "Also save each of the page's plots there, as SVG.", "--figures")]
Scheduler = Annotated[str | None, text("ADDRESS", "Work on an existing Dask cluster, as in tcp://host:8786.")]
EncoderPlace = Annotated[str | None, text("NAME|FOLDER", "Where the model's sentence encoder is, if it has moved.")]
Weight = Annotated[str | None, text("COLUMN", WEIGHT.help)]
EscapeFormulas = Annotated[
    bool, switch("--escape-formulas/--no-escape-formulas", "Put ' before cells that a spreadsheet would run.")
]


@dataclass(frozen=True)
class OutputFlags:
    """These flags shape a file of answers."""

    keep: Annotated[str | None, text("A,B", "Copy these input columns to the output.")] = None
    keep_all: Annotated[bool, switch("--keep-all", "Copy every input column to the output.")] = False
    proba: Annotated[bool, switch("--proba", "Add each class's probability.")] = False
    escape_formulas: EscapeFormulas = True


@dataclass(frozen=True)
class GateFlags:
    """These flags fail a job when a figure is beyond a bound."""

    least: Annotated[
        list[str] | None, text("METRIC=X", "Exit with 3 if the metric is below X. Repeatable.", "--min")
    ] = None
    most: Annotated[
        list[str] | None, text("METRIC=X", "Exit with 3 if the metric is above X. Repeatable.", "--max")
    ] = None


@dataclass(frozen=True)
class RunFlags:
    """These flags say how any command runs."""

    jobs: Annotated[
        int | None, Option(min=1, max=1024, metavar="N", help="How many threads to use. Default: all usable cores.")
    ] = None
    quiet: Annotated[bool, switch("--quiet", "Print only warnings and errors on stderr.")] = False


class Without:
    """This mark leaves fields of a group off a command, as in `Annotated[ColumnOptions, Without("gap")]`."""

    def __init__(self, *names: str) -> None:
        self.names = names


@dataclass(frozen=True)
class _Group:
    """A group is one parameter of a command that stands for several flags."""

    parameters: dict[str, Parameter]
    """These are Typer's parameters, by the name of the field that each one fills."""
    build: Callable[[dict[str, Any]], object]
    """This makes the command's argument from the parsed values, by field name."""


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with each parameter that is a group replaced by the group's flags."""
    groups: dict[str, _Group] = {}
    flat: list[Parameter] = []
    for parameter in signature(command).parameters.values():
        if group := _group_of(parameter.annotation):
            groups[parameter.name] = group
            # Two groups may share a flag, such as --date-order. It is shown once and fills both.
            taken = {each.name for each in flat}
            flat += [each for each in group.parameters.values() if each.name not in taken]
        else:
            flat.append(parameter)
    ungrouped_names = signature(command).parameters.keys() - groups.keys()

    @wraps(command)
    def run(**parsed: Any) -> None:
        arguments = {name: parsed[name] for name in ungrouped_names}
        for name, group in groups.items():
            arguments[name] = group.build({field: parsed[each.name] for field, each in group.parameters.items()})
        command(**arguments)

    keyword_only = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = Signature(keyword_only)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _group_of(annotation: Any) -> _Group | None:
    """Return the group that a command's parameter stands for, or None for an ordinary flag or argument."""
    kind, *marks = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return None
    if not issubclass(kind, Options):
        return _Group(dict(signature(kind).parameters), lambda values: kind(**values))
    left_out = {name for mark in marks for name in mark.names}
    required = {field.name for field in fields(kind) if field.default is MISSING}
    flags = {name: flag for name, flag in kind.flags().items() if name not in left_out}
    parameters = {name: _parameter(name, flag, name in required) for name, flag in flags.items()}
    return _Group(parameters, kind.from_flags)


def _parameter(field: str, flag: Flag, required: bool) -> Parameter:
    """Return Typer's parameter for a field's flag. It is None when left out, except that a choice has a default."""
    name = flag.name or field.replace("_", "-")
    default: object = Parameter.empty if required else None
    if issubclass(flag.kind, Enum):
        default = next(iter(flag.kind))
    is_choice = isinstance(default, Enum)
    option = Option(f"--{name}", metavar=flag.metavar, help=flag.help, min=flag.minimum, show_default=is_choice)
    annotation = Annotated[flag.kind, option]  # type: ignore[name-defined]
    return Parameter(name.replace("-", "_"), Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
