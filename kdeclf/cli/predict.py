"""The `predict` command labels each row of a table."""

import sys
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import Annotated, BinaryIO

from typer import Option

from kdeclf.cli.console import enforce, running
from kdeclf.cli.options import (
    EncoderPlace,
    GateFlags,
    ModelPath,
    OutputFlags,
    PipedTablePaths,
    RunFlags,
    Scheduler,
    grouped,
    text,
)
from kdeclf.messages import notices
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.access import access_of
from kdeclf.tables.atomic import is_replaced, refuse_overwriting, replacing


class TextFormat(StrEnum):
    """These are the choices of `--format`."""

    CSV = "csv"
    TSV = "tsv"
    JSONL = "jsonl"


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
            "FOLDER/ takes one output for each input, under its name. Default: stdout.",
            "--output",
            "-o",
        ),
    ] = "-",
    text_format: Annotated[
        TextFormat | None,
        Option(
            "--format",
            help="The format of stdout, or of a folder's files. Default: csv, or by name.",
            show_default=False,
        ),
    ] = None,
    written_as: OutputFlags,
    reasons: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            show_default=False,
            help="Add the N columns that pushed most toward the answer, or toward the positive class if there is one.",
        ),
    ] = None,
    neighbours: Annotated[int | None, text("N", "Add the N nearest training rows, with their labels.")] = None,
    deciding: DecideOptions,
    gate: GateFlags,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Label each row of a table.

    \b
    kdeclf predict model.pkl test.csv
    kdeclf predict model.pkl new.csv --keep id --proba --novelty -o scored.csv
    kdeclf predict model.pkl in/*.csv -o scored/ --novelty --max novel_share=0.05
    tail -f -n +1 rows.jsonl | kdeclf predict model.pkl --format jsonl
    """
    from kdeclf.cli import translate
    from kdeclf.cli.output_folder import OutputFolder, is_folder, naming
    from kdeclf.model.file import read_model
    from kdeclf.model.identity import model_id
    from kdeclf.operations.predict import predict_table
    from kdeclf.scoring.batches import work_map
    from kdeclf.scoring.decision_options import check_deciding, decider_for_options
    from kdeclf.scoring.row_kinds import kind_shares, note_kinds
    from kdeclf.statistics.gate import PREDICTIONS
    from kdeclf.tables.sources import files_with_opener, open_tables
    from kdeclf.tables.table import Table
    from kdeclf.tables.writers import OutputFormat, in_pieces

    keep = translate.kept(written_as)
    tables = translate.expanded(tables or ["-"])
    check_deciding(deciding)
    bounds = translate.bounds(gate, PREDICTIONS, deciding)
    quoted_model = model_path if neighbours else None
    destination: AbstractContextManager[OutputFolder | BinaryIO]
    if is_folder(output):
        destination = OutputFolder(output, tables, text_format, [model_path, deciding.costs], quoted_model).writing()
    else:
        output_format = OutputFormat.of(output, text_format)
        refuse_overwriting(output, [model_path, *tables, deciding.costs])
        destination = replacing(output, access_of([quoted_model, *tables]))

    def answer(rows: Table, output_format: OutputFormat, stream: BinaryIO) -> None:
        """Write one table's answers, and then hold them to the gates."""
        with notices.recording() as record:
            predictions = predict_table(
                rows, decider, keep, written_as.proba, mapper, reasons or 0, neighbours or 0, output_format.takes_lists
            )
            id_of_model = model_id(decider.model)
            with output_format.writing(
                stream, predictions.columns, written_as.escape_formulas, model_id=id_of_model
            ) as writer:
                for columns in in_pieces(predictions.batches):
                    writer.write(columns)
                    stream.flush()
        note_kinds(decider.model, kind_shares(decider.model, predictions.kinds))
        enforce(bounds, record.added_to(predictions.counts.figures()))

    # A bar would tear rows that are going to the same screen.
    with running(run.jobs, run.quiet, bars=output != "-" or not sys.stdout.isatty()), destination as folder_or_stream:
        decider = decider_for_options(deciding, read_model(model_path, encoder))
        options = decider.model.schema.reading(reading)
        names = decider.model.schema.used_names
        with work_map(scheduler) as mapper:
            if isinstance(folder_or_stream, OutputFolder):
                _, open_file = files_with_opener(tables, options, names)
                for file, output_format, stream in folder_or_stream.outputs():
                    with naming(file), open_file(file) as rows:
                        answer(rows, output_format, stream)
            else:
                live = output_format.is_by_line and not is_replaced(output) and scheduler is None
                with open_tables(tables, options, names, live=live) as rows:
                    answer(rows, output_format, folder_or_stream)
