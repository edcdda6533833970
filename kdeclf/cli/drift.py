"""The `drift` command compares a table's columns with those of training."""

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
    grouped,
)
from kdeclf.cli.outputs import page_writer
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions


@grouped
def drift(
    *,
    model_path: ModelPath,
    tables: TablePaths,
    gate: GateFlags,
    as_json: Json = False,
    report: Report = None,
    figure_folder: FigureFolder = None,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Compare a table's columns with those of training.

    It needs no labels and no training file.

    \b
    kdeclf drift model.pkl new.csv
    kdeclf drift model.pkl new.csv --json --max drifted_columns=0
    """
    from kdeclf.cli import translate
    from kdeclf.operations.drift import drift_table
    from kdeclf.reports.drift import drift_report
    from kdeclf.scoring.row_kinds import note_kinds
    from kdeclf.statistics.gate import DRIFT

    bounds = translate.bounds(gate, DRIFT)
    asked = DecideOptions(novelty=True)
    with (
        running(run.jobs, run.quiet) as record,
        page_writer("drift", report, figure_folder, [model_path, *tables]) as write_page,
    ):
        with translate.scoring(model_path, encoder, tables, reading, asked, scheduler) as (rows, decider, mapper):
            result = drift_table(rows, decider, mapper)
        note_kinds(decider.model, result.figures["kinds"])
        if write_page:
            from kdeclf.reports.pages import drift_page

            write_page(drift_page(f"{rows.name} against {model_path}", result))
    if as_json:
        emit_json(record.added_to(result.figures))
    else:
        emit(drift_report(result.figures))
    enforce(bounds, record.added_to(result.figures))
