"""The `suggest` command picks the rows that are worth labelling next."""

import os
from typing import Annotated

from kdeclf.cli.console import conclude, running
from kdeclf.cli.options import EscapeFormulas, Json, RunFlags, TablePath, Without, grouped, text
from kdeclf.errors import OptionError
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.access import access_of
from kdeclf.tables.atomic import is_input, is_replaced, refuse_overwriting, replacing


@grouped
def suggest(
    *,
    table: TablePath,
    columns: Annotated[ColumnOptions, Without("gap", "blank_label", "rising", "falling")],
    rows: Annotated[int, text("N", "How many rows to pick. Default: 100.")] = 100,
    output: Annotated[
        str, text("FILE", "Where to write the sheet. It may be TABLE. Default: stdout.", "--output", "-o")
    ] = "-",
    escape_formulas: EscapeFormulas = True,
    encoder: Annotated[str | None, text("NAME|FOLDER", "Also place texts by a pretrained sentence encoder.")] = None,
    seed: Annotated[int, text("N", "The seed for the rows that are picked at random. Default: 0.")] = 0,
    reading: ReadOptions,
    as_json: Json = False,
    run: RunFlags,
) -> None:
    """Pick the rows that are worth labelling next.

    \b
    kdeclf suggest sheet.csv --label y --rows 150 -o sheet.csv
    """
    from kdeclf.operations.suggest import suggest_rows
    from kdeclf.reports.summary import suggest_summary
    from kdeclf.tables.compression import compressing
    from kdeclf.tables.in_place import is_csv_file, text_to_copy, why_not_replace
    from kdeclf.tables.sources import open_tables
    from kdeclf.tables.writers import OutputFormat

    if as_json and output == "-":
        raise OptionError("the sheet cannot share stdout with --json. Name a file with -o.")
    fitting = FitOptions(seed=seed, encoder=encoder)
    written = OutputFormat.of(output)
    in_place = is_input(output, table)
    with running(run.jobs, run.quiet) as record, replacing(output, access_of([table]), if_unchanged=in_place) as stream:
        with open_tables([table], reading, columns.names(), keep_text=True) as source:
            if os.path.isdir(table) or not is_replaced(output):
                refuse_overwriting(output, [table])
            if cause := why_not_replace(source, written):
                refuse_overwriting(output, [table], cause)
            sheet = suggest_rows(source, columns, fitting, rows)
        # A terminal must not be sent the file's control characters.
        original = None if stream.isatty() else text_to_copy(source, written, in_place)
        if original is not None:
            with compressing(stream, written.codec) as write:
                original.write(write, sheet.order, sheet.added)
        else:
            if written.kind == "csv":
                refuse_overwriting(output, [table], "It has a stray quote, which could join rows in a new order.")
            all_columns = [*sheet.columns, *sheet.added.items()]
            types = [(name, "typed") for name, _ in all_columns]
            escape = escape_formulas and not is_csv_file(source)
            with written.writing(stream, types, escape, source.separator) as writer:
                writer.write([cells[sheet.order] for _, cells in all_columns])
    conclude(suggest_summary(sheet.figures, output), record.added_to(sheet.figures), run.quiet, as_json)
