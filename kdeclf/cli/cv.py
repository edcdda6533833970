from contextlib import nullcontext
from dataclasses import replace
from typing import Annotated

from typer import Option

from kdeclf.cli.console import emit, emit_json, enforce, running
from kdeclf.cli.options import (
    ColumnFlags,
    DecisionFlags,
    GateFlags,
    Json,
    ModelFlags,
    OutputFlags,
    ReadFlags,
    Report,
    RunFlags,
    Scheduler,
    TablePaths,
    TargetFlags,
    grouped,
    switch,
    text,
)
from kdeclf.cli.outputs import page_writer
from kdeclf.errors import OptionError
from kdeclf.tables.access import access_of
from kdeclf.tables.atomic import refuse_overwriting, replacing


@grouped
def cv(
    *,
    tables: TablePaths,
    columns: ColumnFlags,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds.")] = 5,
    random_folds: Annotated[
        bool, switch("--random-folds", "Ignore time and groups: the figure for familiar rows alone.")
    ] = False,
    gap: Annotated[
        str | None, text("DURATION", "With --time, leave this out between training and test rows, as in 7d or 36h.")
    ] = None,
    output: Annotated[
        str | None, text("FILE", "Write each row's out-of-fold answer, and the doubt on its label.", "--output", "-o")
    ] = None,
    written_as: OutputFlags,
    settings: ModelFlags,
    deciding: DecisionFlags,
    aim: TargetFlags,
    gate: GateFlags,
    as_json: Json = False,
    report: Report = None,
    reading: ReadFlags,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Estimate accuracy by cross-validation.

    Everything is refitted inside each fold. The folds go forward in time or by whole groups, where the table
    has those. --backend all ranks the backends; the gate and the page then apply to the best one.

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
    from kdeclf.statistics.gate import FOLD_SCORES
    from kdeclf.tables.sources import open_tables
    from kdeclf.tables.writers import OutputFormat

    options, bounds = translate.read_options(reading), translate.bounds(gate, FOLD_SCORES, deciding)
    asked, recipes = translate.asked(deciding, aim, options), translate.recipes(settings)
    choices = replace(translate.column_choices(columns, reading), gap=gap)
    if output is None and written_as != OutputFlags():
        raise OptionError("--keep, --keep-all, --proba and --no-escape-formulas shape the file of -o. Name one.")
    if output in ("-", "/dev/stdout"):
        raise OptionError("the answers cannot share stdout with the report. Name a file with -o.")
    keep, written, inputs = translate.kept(written_as), output and OutputFormat.of(output), [*tables, deciding.costs]
    refuse_overwriting(output or "-", [*inputs, report])
    with (
        running(run.jobs, run.quiet),
        page_writer(report, inputs) as write_page,
        replacing(output, access_of(tables)) if output else nullcontext() as stream,
    ):
        with open_tables(translate.expanded(tables), options, choices.names()) as rows, work_map(scheduler) as each:
            copied = copied_columns(rows, keep, choices) if output else None
            results = cross_validate_table(rows, choices, recipes, asked, folds, copied, each, random_folds)
        best = results[0]
        if written and stream and copied is not None:
            answers, best.figures["wrong_labels"] = answers_of_folds(
                rows, best, copied, written_as.proba, written.takes_lists
            )
            with written.writing(stream, answers.columns, written_as.escape_formulas) as writer:
                writer.write(next(answers.batches))
        figures = cv_figures(results)
        ranking = figures.get("backends")
        if write_page:
            from kdeclf.reports.pages import score_page

            write_page(score_page(f"{best.backend}, cross-validated on {rows.name}", best.figures, best.card, ranking))
    emit_json(figures) if as_json else emit(ranking_report(ranking) if ranking else score_report(figures))
    enforce(bounds, best.figures)
