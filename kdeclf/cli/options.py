"""Options that several commands share, declared once.

A command takes a whole group as one parameter; `grouped` shows Typer the group's fields instead.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option


def text(metavar: str, description: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=description, show_default=False)


def switch(name: str, description: str) -> Any:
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
Scheduler = Annotated[str | None, text("ADDRESS", "Work on an existing Dask cluster, as in tcp://host:8786.")]
EncoderPlace = Annotated[str | None, text("NAME|FOLDER", "Where the model's sentence encoder is, if it has moved.")]
Weight = Annotated[str | None, text("COLUMN", "A column of counts: weight 3 is three copies of the row.")]
EscapeFormulas = Annotated[
    bool, switch("--escape-formulas/--no-escape-formulas", "Put ' before cells that a spreadsheet would run.")
]
Priors = Annotated[str | None, text("LIST", "empirical, uniform, or each class's probability, as in a=0.9,b=0.1.")]


class BadRowPolicy(StrEnum):
    STOP = "stop"
    SKIP = "skip"


@dataclass(frozen=True)
class ColumnFlags:
    label: Annotated[str, text("COLUMN", "The column that holds the classes.")]
    label_sep: Annotated[str | None, text("CHAR", "What parts a row's several tags, or none. Default: found.")] = None
    features: Annotated[str | None, text("A,B", "Use only these columns, even if they look like ids or dates.")] = None
    ignore: Annotated[str | None, text("A,B", "Leave these columns out.")] = None
    categorical: Annotated[str | None, text("A,B", "Treat these columns as categories, whatever they hold.")] = None
    dates: Annotated[str | None, text("A,B", "Read these columns as dates or times, whatever they look like.")] = None
    date_format: Annotated[str | None, text("PATTERN", "A strptime pattern for other dates, such as %Y-%j.")] = None
    free_text: Annotated[str | None, text("A,B", "Read these columns as free text.", "--text")] = None
    case_id: Annotated[str | None, text("COLUMN", "Name each row by this column. Not a feature.", "--id")] = None
    weight: Weight = None
    group: Annotated[str | None, text("COLUMN", "Hold rows of one group out together. Default: found.")] = None
    time: Annotated[
        str | None, text("COLUMN", "Test later rows on the past alone, by this column. Default: found.")
    ] = None


@dataclass(frozen=True)
class ModelFlags:
    backend: Annotated[
        str, text("NAME", "auto (default), gaussian-kde, parzen, histogram, knn, or an installed one.")
    ] = "auto"
    bandwidth: Annotated[
        str | None, text("RULE|H", "cv, scott, silverman, learned, adaptive or a number, as the backend allows.")
    ] = None
    covariance: Annotated[str | None, text("KIND", "For gaussian-kde: class (default), pooled or diagonal.")] = None
    kernel: Annotated[
        str | None, text("NAME", "For parzen: gaussian (default), epanechnikov, triangular or tophat.")
    ] = None
    k: Annotated[str | None, text("cv|K", "For knn: which neighbour sets the radius. Default: cv.", "--k")] = None
    scale: Annotated[str | None, text("KIND", "Named backends: standard (default), robust, rank, log, none.")] = None
    naive: Annotated[bool, switch("--naive", "Multiply a named backend's one-dimensional densities.")] = False
    calibrate: Annotated[bool, switch("--calibrate", "Fit the probabilities to held-out rows. auto always does.")] = (
        False
    )
    max_points: Annotated[
        int | None, text("N", "Condense the training rows to at most N in all; rare classes stay whole.")
    ] = None
    encoder: Annotated[str | None, text("NAME|FOLDER", "Also read text by its meaning, with this ONNX encoder.")] = None
    seed: Annotated[int, text("N", "Seed for any sampling. Default: 0.")] = 0


@dataclass(frozen=True)
class ReadFlags:
    sep: Annotated[
        str | None,
        text("CHAR", "The separator, tab or whitespace. Default: found among comma, semicolon, tab and bar."),
    ] = None
    decimal: Annotated[str | None, text("CHAR", "The decimal mark. Default: found from the numbers.")] = None
    thousands: Annotated[str | None, text("CHAR", "The thousands separator. Default: none.")] = None
    encoding: Annotated[str, text("NAME", "The text encoding, such as cp1252 or utf-16. Default: utf-8.")] = "utf-8"
    skip_rows: Annotated[
        int, Option(min=0, metavar="N", help="Skip this many lines at the top.", show_default=False)
    ] = 0
    header_rows: Annotated[int, text("N", "The header has this many rows; the first names the columns.")] = 1
    no_header: Annotated[
        bool, switch("--no-header", "The file has no header; columns are called 1, 2, 3 and so on.")
    ] = False
    na_values: Annotated[str | None, text("A,B", "Further spellings of a missing cell.")] = None
    date_order: Annotated[str | None, text("dmy|mdy", "How to read 03/09/2024 where no cell tells.")] = None
    sheet: Annotated[str | None, text("NAME|N", "Which sheet of a workbook. Default: the first with cells.")] = None
    on_bad_rows: Annotated[BadRowPolicy, Option(help="Stop at a bad row, or skip it with a warning.")] = (
        BadRowPolicy.STOP
    )


@dataclass(frozen=True)
class DecisionFlags:
    priors: Priors = None
    costs: Annotated[
        str | None, text("FILE", "Answer at least expected cost. A CSV: true classes down, predicted across.")
    ] = None
    min_confidence: Annotated[
        float | None, text("P", "Reject a row whose likeliest class is below this probability.")
    ] = None
    novelty: Annotated[bool, switch("--novelty", "Flag rows that are unlike the training rows.")] = False
    coverage: Annotated[float | None, text("P", "Give sets of labels that hold the true one this often.")] = None
    by_class: Annotated[bool, switch("--by-class", "Keep the promise of --coverage for each class.")] = False
    top: Annotated[int | None, text("K", "Also go by the K likeliest classes of each row.")] = None


@dataclass(frozen=True)
class TargetFlags:
    positive: Annotated[str | None, text("CLASS", "The class to catch, with one of the next three.")] = None
    threshold: Annotated[float | None, text("P", "Answer it from this probability up.")] = None
    recall: Annotated[float | None, text("R", "Set the threshold to catch this share of its rows.")] = None
    precision: Annotated[float | None, text("P", "Set the threshold so that this share of its answers is right.")] = (
        None
    )


@dataclass(frozen=True)
class OutputFlags:
    keep: Annotated[str | None, text("A,B", "Copy these input columns to the output.")] = None
    keep_all: Annotated[bool, switch("--keep-all", "Copy every input column to the output.")] = False
    proba: Annotated[bool, switch("--proba", "Add each class's probability.")] = False
    escape_formulas: EscapeFormulas = True


@dataclass(frozen=True)
class GateFlags:
    least: Annotated[
        list[str] | None, text("METRIC=X", "Exit with 3 if the metric is below X. Repeatable.", "--min")
    ] = None
    most: Annotated[
        list[str] | None, text("METRIC=X", "Exit with 3 if the metric is above X. Repeatable.", "--max")
    ] = None


@dataclass(frozen=True)
class RunFlags:
    jobs: Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Threads. Default: all usable cores.")] = None
    quiet: Annotated[bool, switch("--quiet", "Print only warnings and errors on stderr.")] = False


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in declared if is_dataclass(each.annotation)}
    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in declared
        for parameter in (inspect.signature(groups[each.name]).parameters.values() if each.name in groups else [each])
    ]

    @wraps(command)
    def run(**arguments: Any) -> None:
        built = {
            name: group(**{f.name: arguments.pop(f.name) for f in fields(group)}) for name, group in groups.items()
        }
        command(**arguments, **built)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
