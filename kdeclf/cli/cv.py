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
    ReadFlags,
    Report,
    RunFlags,
    TablePaths,
    TargetFlags,
    grouped,
    text,
)
from kdeclf.cli.outputs import page_writer


@grouped
def cv(
    *,
    tables: TablePaths,
    columns: ColumnFlags,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds.")] = 5,
    gap: Annotated[
        str | None, text("DURATION", "With --time, leave this out between training and test rows, as in 7d or 36h.")
    ] = None,
    settings: ModelFlags,
    deciding: DecisionFlags,
    aim: TargetFlags,
    gate: GateFlags,
    as_json: Json = False,
    report: Report = None,
    reading: ReadFlags,
    run: RunFlags,
) -> None:
    """Estimate accuracy by cross-validation.

    Everything is refitted inside each fold. --backend all ranks the backends; the gate and the page then
    apply to the best one.

    \b
    kdeclf cv train.csv --label y
    kdeclf cv train.csv --label y --backend all
    """
    from kdeclf.cli import translate
    from kdeclf.operations.cross_validate import cross_validate_table, cv_figures
    from kdeclf.operations.gate import FOLD_SCORES
    from kdeclf.reports.scores import ranking_report, score_report
    from kdeclf.tables.sources import open_tables

    options, bounds = translate.read_options(reading), translate.bounds(gate, FOLD_SCORES, deciding)
    asked, recipes = translate.asked(deciding, aim, options), translate.recipes(settings)
    choices = replace(translate.column_choices(columns), gap=gap)
    with running(run.jobs, run.quiet), page_writer(report, [*tables, deciding.costs]) as write_page:
        with open_tables(translate.expanded(tables), options, choices.names()) as rows:
            results = cross_validate_table(rows, choices, recipes, asked, folds)
        best, figures = results[0], cv_figures(results)
        ranking = figures.get("backends")
        if write_page:
            from kdeclf.reports.pages import score_page

            write_page(score_page(f"{best.backend}, cross-validated on {rows.name}", best.figures, best.card, ranking))
    emit_json(figures) if as_json else emit(ranking_report(ranking) if ranking else score_report(figures))
    enforce(bounds, best.figures)
