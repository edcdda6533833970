import sys
from typing import Annotated

from typer import Option

from kdeclf.cli.console import running
from kdeclf.cli.options import (
    DecisionFlags,
    ModelPath,
    ReadFlags,
    RunFlags,
    Scheduler,
    TablePath,
    TargetFlags,
    grouped,
    switch,
    text,
)
from kdeclf.errors import OptionError
from kdeclf.tables.atomic import refuse_overwriting, replacing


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
    reasons: Annotated[
        int | None,
        Option(min=1, metavar="N", show_default=False, help="Add the N columns that pushed most toward the answer."),
    ] = None,
    escape_formulas: Annotated[
        bool, switch("--escape-formulas", "Put ' before cells that a spreadsheet would run.")
    ] = False,
    deciding: DecisionFlags,
    aim: TargetFlags,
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
    from kdeclf.operations.predict import predict_table
    from kdeclf.tables.writer import CsvWriter

    if keep and keep_all:
        raise OptionError("--keep and --keep-all do not go together. Give one of them.")
    options = translate.read_options(reading)
    asked = translate.asked(deciding, aim, options, log_density)
    refuse_overwriting(output, [model_path, table, deciding.costs])
    # A bar would tear rows that are going to the same screen.
    with (
        running(run.jobs, run.quiet, bars=output != "-" or not sys.stdout.isatty()),
        replacing(output) as stream,
        translate.scoring(model_path, table, options, asked, scheduler) as (rows, decider, mapper),
    ):
        predictions = predict_table(
            rows, decider, None if keep_all else translate.names(keep), proba, mapper, reasons or 0
        )
        writer = CsvWriter(stream, predictions.names, escape_formulas)
        for columns in predictions.batches:
            writer.write(columns)
        writer.finish()
