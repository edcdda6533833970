"""The `predict` command labels each row of a table."""

import sys
from typing import Annotated

from typer import Option

from kdeclf.cli.console import running
from kdeclf.cli.options import (
    EncoderPlace,
    ModelPath,
    OutputFlags,
    PipedTablePaths,
    RunFlags,
    Scheduler,
    grouped,
    text,
)
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.access import access_of
from kdeclf.tables.atomic import refuse_overwriting, replacing


@grouped
def predict(
    *,
    model_path: ModelPath,
    tables: PipedTablePaths = None,
    output: Annotated[
        str,
        text(
            "FILE",
            "Where to write: CSV, or as the name says, .tsv, .json, .jsonl, .parquet, .xlsx, .gz, .bz2, .xz or .zst. "
            "Default: stdout.",
            "--output",
            "-o",
        ),
    ] = "-",
    written_as: OutputFlags,
    reasons: Annotated[
        int | None,
        Option(min=1, metavar="N", show_default=False, help="Add the N columns that pushed most toward the answer."),
    ] = None,
    neighbours: Annotated[int | None, text("N", "Add the N nearest training rows, with their labels.")] = None,
    deciding: DecideOptions,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Label each row of a table.

    \b
    kdeclf predict model.pkl test.csv
    kdeclf predict model.pkl new.csv --keep id --proba --novelty -o scored.csv
    """
    from kdeclf.cli import translate
    from kdeclf.model.identity import model_id
    from kdeclf.operations.predict import predict_table
    from kdeclf.scoring.decision_options import check_deciding
    from kdeclf.scoring.row_kinds import kind_shares, note_kinds
    from kdeclf.tables.writers import OutputFormat, in_pieces

    keep = translate.kept(written_as)
    tables = tables or ["-"]
    written = OutputFormat.of(output)
    check_deciding(deciding)
    refuse_overwriting(output, [model_path, *tables, deciding.costs])
    # A bar would tear rows that are going to the same screen.
    with (
        running(run.jobs, run.quiet, bars=output != "-" or not sys.stdout.isatty()),
        replacing(output, access_of([model_path if neighbours else None, *tables])) as stream,
        translate.scoring(model_path, encoder, tables, reading, deciding, scheduler) as (rows, decider, mapper),
    ):
        predictions = predict_table(
            rows, decider, keep, written_as.proba, mapper, reasons or 0, neighbours or 0, written.takes_lists
        )
        made_by = model_id(decider.model)
        with written.writing(stream, predictions.columns, written_as.escape_formulas, model_id=made_by) as writer:
            for columns in in_pieces(predictions.batches):
                writer.write(columns)
        note_kinds(decider.model, kind_shares(decider.model, predictions.kinds))
