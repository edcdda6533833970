"""The `compare` command scores two models on the same rows."""

from typing import Annotated

from typer import Argument

from kdeclf.cli.console import emit, emit_json, enforce, running
from kdeclf.cli.options import (
    EncoderPlace,
    FigureFolder,
    GateFlags,
    Json,
    Report,
    RunFlags,
    TablePaths,
    Weight,
    grouped,
    text,
)
from kdeclf.cli.outputs import page_writer
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import typed


@grouped
def compare(
    *,
    old_path: Annotated[str, Argument(metavar="OLD", help="The model in use.")],
    new_path: Annotated[str, Argument(metavar="NEW", help="The model that may replace it.")],
    tables: TablePaths,
    label: Annotated[
        str | None, text("COLUMN", "The column of true classes. Default: the models' label, if the table has it.")
    ] = None,
    weight: Weight = None,
    gate: GateFlags,
    as_json: Json = False,
    report: Report = None,
    figure_folder: FigureFolder = None,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    run: RunFlags,
) -> None:
    """Score two models on the same rows.

    \b
    kdeclf compare old.pkl new.pkl test.csv --max difference.log_loss.high=0
    """
    from kdeclf.cli import translate
    from kdeclf.model.file import read_model
    from kdeclf.operations.compare import compare_table
    from kdeclf.reports.compare import comparison_report
    from kdeclf.statistics.gate import COMPARISON
    from kdeclf.tables.sources import open_tables

    bounds = translate.bounds(gate, COMPARISON)
    with (
        running(run.jobs, run.quiet) as record,
        page_writer("compare", report, figure_folder, [old_path, new_path, *tables]) as write_page,
    ):
        old = read_model(old_path, encoder)
        new = read_model(new_path, encoder)
        options = old.schema.reading(new.schema.reading(reading))
        with open_tables(translate.expanded(tables), options, new.schema.used_names) as rows:
            figures = compare_table(rows, old, new, *(name and typed(name) for name in (label, weight)))
        if write_page:
            from kdeclf.reports.pages import comparison_page

            write_page(comparison_page(f"{new_path} against {old_path} on {rows.name}", figures))
    if as_json:
        emit_json(record.added_to(figures))
    else:
        emit(comparison_report(figures))
    enforce(bounds, dict.fromkeys(("labelled_rows", "old", "new", "difference")) | record.added_to(figures))
