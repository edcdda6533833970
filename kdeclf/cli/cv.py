"""The `cv` command estimates accuracy by cross-validation."""

from contextlib import nullcontext
from typing import Annotated

from typer import Option

from kdeclf.cli.console import emit, emit_json, enforce, running
from kdeclf.cli.options import (
    FigureFolder,
    GateFlags,
    Json,
    OutputFlags,
    Report,
    RunFlags,
    Scheduler,
    TablePaths,
    Without,
    grouped,
    switch,
    text,
)
from kdeclf.cli.outputs import page_writer
from kdeclf.errors import OptionError
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.fitting import DECIDING_FIELDS, FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.access import access_of
from kdeclf.tables.atomic import refuse_overwriting, replacing


@grouped
def cv(
    *,
    tables: TablePaths,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds.")] = 5,
    random_folds: Annotated[
        bool,
        switch(
            "--random-folds",
            "Hold rows out at random, ignoring time and groups. This gives the figure for familiar rows.",
        ),
    ] = False,
    columns: ColumnOptions,
    output: Annotated[
        str | None, text("FILE", "Write each row's out-of-fold answer, and the doubt on its label.", "--output", "-o")
    ] = None,
    written_as: OutputFlags,
    fitting: Annotated[FitOptions, Without(*DECIDING_FIELDS)],
    deciding: Annotated[DecideOptions, Without("log_density")],
    gate: GateFlags,
    as_json: Json = False,
    report: Report = None,
    figure_folder: FigureFolder = None,
    reading: ReadOptions,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Estimate accuracy by cross-validation.

    Everything is refitted inside each fold. The folds go forward in time or by whole groups, where the table
    has those. --backend all ranks the backends by log loss; the gate and the page then apply to the best one.

    \b
    kdeclf cv train.csv --label y
    kdeclf cv train.csv --label y --backend all
    kdeclf cv train.csv --label y --keep id -o doubts.csv
    """
    from kdeclf.cli import translate
    from kdeclf.operations.cross_validate import cross_validate_table, cv_figures
    from kdeclf.operations.out_of_fold import answers_of_folds, copied_columns
    from kdeclf.reports.scores import ranking_report, score_report
    from kdeclf.scoring.batches import work_map
    from kdeclf.scoring.decision_options import check_deciding
    from kdeclf.statistics.gate import FOLD_SCORES
    from kdeclf.tables.sources import open_tables
    from kdeclf.tables.writers import OutputFormat
    from kdeclf.training.backend_choice import expand_backends

    bounds = translate.bounds(gate, FOLD_SCORES, deciding)
    check_deciding(deciding)
    fits = expand_backends(fitting)
    if output is None and written_as != OutputFlags():
        raise OptionError("--keep, --keep-all, --proba and --no-escape-formulas shape the file of -o. Name one.")
    if output in ("-", "/dev/stdout"):
        raise OptionError("the answers cannot share stdout with the report. Name a file with -o.")
    keep = translate.kept(written_as)
    written = output and OutputFormat.of(output)
    inputs = [*tables, deciding.costs]
    refuse_overwriting(output or "-", [*inputs, report])
    with (
        running(run.jobs, run.quiet) as record,
        page_writer("cv", report, figure_folder, inputs) as write_page,
        replacing(output, access_of(tables)) if output else nullcontext() as stream,
    ):
        with open_tables(translate.expanded(tables), reading, columns.names()) as rows, work_map(scheduler) as mapper:
            copied = copied_columns(rows, keep, columns) if output else None
            results = cross_validate_table(rows, columns, fits, deciding, folds, copied, mapper, random_folds)
        best = results[0]
        if written and stream:
            answers, best.figures["wrong_labels"] = answers_of_folds(rows, best, written_as.proba, written.takes_lists)
            with written.writing(stream, answers.columns, written_as.escape_formulas) as writer:
                writer.write(next(answers.batches))
        figures = cv_figures(results)
        ranking = figures.get("backends")
        if write_page:
            from kdeclf.reports.pages import score_page

            write_page(score_page(f"{best.backend}, cross-validated on {rows.name}", best.figures, best.card, ranking))
    if as_json:
        emit_json(record.added_to(figures))
    else:
        emit(ranking_report(ranking) if ranking else score_report(figures))
    enforce(bounds, record.added_to(best.figures))
