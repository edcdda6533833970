import sys
from typing import Annotated

from kdeclf.cli.console import running
from kdeclf.cli.options import (
    DecisionFlags,
    ModelPath,
    ReadFlags,
    RunFlags,
    Scheduler,
    TablePath,
    grouped,
    switch,
    text,
)
from kdeclf.errors import OptionError
from kdeclf.files import refuse_overwriting, replacing


@grouped
def predict(
    *,
    model_path: ModelPath,
    table: TablePath = "-",
    output: Annotated[str, text("FILE", "Where to write the CSV. Default: stdout.", "--output", "-o")] = "-",
    keep: Annotated[str | None, text("A,B", "Copy these input columns to the output.")] = None,
    keep_all: Annotated[bool, switch("--keep-all", "Copy every input column to the output.")] = False,
    proba: Annotated[bool, switch("--proba", "Add each class's probability.")] = False,
    log_density: Annotated[bool, switch("--log-density", "Add each class's log density (named backends).")] = False,
    escape_formulas: Annotated[
        bool, switch("--escape-formulas", "Put ' before cells that a spreadsheet would run.")
    ] = False,
    deciding: DecisionFlags,
    reading: ReadFlags,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Label each row of a table, as CSV.

    \b
    kdeclf predict model.pkl test.csv
    kdeclf predict model.pkl new.csv --keep id --proba --novelty -o scored.csv
    """
    from kdeclf.cli import translate
    from kdeclf.predictions import write_predictions
    from kdeclf.scoring import expected_names
    from kdeclf.store.file import parse_model, read_bytes
    from kdeclf.tables.reader import Table

    if keep and keep_all:
        raise OptionError("--keep and --keep-all do not go together. Give one of them.")
    options = translate.read_options(reading)
    refuse_overwriting(output, [model_path, table, deciding.costs])
    # A bar would tear rows that are going to the same screen.
    with (
        running(run.jobs, run.quiet, bars=output != "-" or not sys.stdout.isatty()),
        replacing(output) as stream,
    ):
        data = read_bytes(model_path)
        decider = translate.decider(parse_model(data, model_path), deciding, options, log_density)
        with (
            Table(table, options, expected_names(decider.model.schema)) as rows,
            translate.mapper(scheduler, data, decider.policy) as mapper,
        ):
            kept = None if keep_all else translate.names(keep)
            write_predictions(
                rows, decider, stream, keep=kept, proba=proba, escape_formulas=escape_formulas, mapper=mapper
            )
