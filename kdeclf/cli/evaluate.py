"""The `evaluate` command scores a model against a labelled table."""

from typing import Annotated

from kdeclf.cli.console import emit, emit_json, enforce, running
from kdeclf.cli.options import (
    EncoderPlace,
    FigureFolder,
    GateFlags,
    Json,
    ModelPath,
    Report,
    RunFlags,
    Scheduler,
    TablePaths,
    Weight,
    Without,
    grouped,
    text,
)
from kdeclf.cli.outputs import page_writer
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import typed


@grouped
def evaluate(
    *,
    model_path: ModelPath,
    tables: TablePaths,
    label: Annotated[str | None, text("COLUMN", "The column of true classes. Default: the model's.")] = None,
    weight: Weight = None,
    by: Annotated[
        str | None, text("COLUMN", "Also give the figures for each value, period or range of this column.")
    ] = None,
    deciding: Annotated[DecideOptions, Without("log_density")],
    gate: GateFlags,
    as_json: Json = False,
    report: Report = None,
    figure_folder: FigureFolder = None,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Score a model against a labelled table.

    \b
    kdeclf evaluate model.pkl test.csv
    kdeclf evaluate model.pkl test.csv --min accuracy=0.9 --max log_loss=0.3
    kdeclf evaluate model.pkl test.csv --positive yes --by region
    """
    from kdeclf.cli import translate
    from kdeclf.operations.evaluate import evaluate_table
    from kdeclf.reports.scores import score_report
    from kdeclf.scoring.decision_options import check_deciding
    from kdeclf.scoring.row_kinds import note_kinds
    from kdeclf.statistics.gate import SEGMENT_SCORES, TABLE_SCORES, refuse_bounds_on_rates

    bounds = translate.bounds(gate, SEGMENT_SCORES if by else TABLE_SCORES, deciding)
    label = label and typed(label)
    weight = weight and typed(weight)
    check_deciding(deciding)
    inputs = [model_path, *tables, deciding.costs]
    with running(run.jobs, run.quiet) as record, page_writer("evaluate", report, figure_folder, inputs) as write_page:
        with translate.scoring(model_path, encoder, tables, reading, deciding, scheduler) as (rows, decider, mapper):
            if decider.positive is None:
                refuse_bounds_on_rates(bounds)
            figures, card = evaluate_table(rows, decider, label, weight, mapper, by and typed(by))
        note_kinds(decider.model, figures["kinds"])
        if write_page:
            from kdeclf.reports.pages import score_page

            warnings = [warning["message"] for warning in record.warnings]
            write_page(score_page(f"{model_path} on {rows.name}", figures, card, None, decider.model, warnings))
    if as_json:
        emit_json(record.added_to(figures))
    else:
        emit(score_report(figures))
    enforce(bounds, record.added_to(figures))
