"""This module turns the command line's own arguments into the library's objects. It loads NumPy and pandas."""

import glob
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kdeclf.cli.options import GateFlags, OutputFlags
from kdeclf.errors import OptionError
from kdeclf.model.decisions import Decider
from kdeclf.model.file import read_model
from kdeclf.numerics.threads import Map
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import typed, typed_list
from kdeclf.scoring.batches import work_map
from kdeclf.scoring.decision_options import decider_for_options
from kdeclf.statistics.gate import Bound, Metrics, parse_bound
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Table


def kept(flags: OutputFlags) -> tuple[str, ...] | None:
    """Return the names of the input columns to copy to the output, or None for every column."""
    if flags.keep and flags.keep_all:
        raise OptionError("--keep and --keep-all do not go together. Give one of them.")
    return None if flags.keep_all else typed_list(flags.keep)


def expanded(paths: list[str]) -> list[str]:
    """Return the paths with patterns such as *.csv expanded on Windows, whose shell leaves that to the program."""
    if sys.platform == "win32":
        paths = [match for path in paths for match in sorted(glob.glob(path)) or [path]]
    return paths


def bounds(gate: GateFlags, metrics: Metrics, deciding: DecideOptions | None = None) -> list[Bound]:
    """Return the bounds of `--min` and `--max`. Some metrics exist only under certain `deciding` options."""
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
    wanted: DecideOptions,
    scheduler: str | None = None,
) -> Iterator[tuple[Table, Decider, Map]]:
    """Yield what a command needs for scoring: the open table, the model's decider, and a map that spreads the work."""
    decider = decider_for_options(wanted, read_model(model_path, encoder))
    options = decider.model.schema.reading(options)
    with open_tables(expanded(paths), options, decider.model.schema.used_names) as table, work_map(scheduler) as mapper:
        yield table, decider, mapper
