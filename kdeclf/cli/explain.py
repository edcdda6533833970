"""The `explain` command shows why one row got its label."""

from typing import Annotated

from kdeclf.cli.console import emit, emit_json, running
from kdeclf.cli.options import EncoderPlace, Json, ModelPath, RunFlags, TablePath, Without, grouped, text
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.reading import ReadOptions


@grouped
def explain(
    *,
    model_path: ModelPath,
    table: TablePath,
    row: Annotated[int, text("N", "Which data row, counting from 1.")],
    deciding: Annotated[DecideOptions, Without("log_density", "best", "value")],
    as_json: Json = False,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    run: RunFlags,
) -> None:
    """Show why one row got its label, and what would change it.

    \b
    kdeclf explain model.pkl test.csv --row 7
    kdeclf explain model.pkl test.csv --row 7 --positive yes --threshold 0.2
    """
    from kdeclf.cli import translate
    from kdeclf.operations.explain import explain_row
    from kdeclf.reports.explanation import explanation_report
    from kdeclf.scoring.decision_options import check_deciding

    check_deciding(deciding)
    with (
        running(run.jobs, run.quiet) as record,
        translate.scoring(model_path, encoder, [table], reading, deciding) as (rows, decider, _),
    ):
        explanation = explain_row(decider, rows, row - 1)
    if as_json:
        emit_json(record.added_to(explanation))
    else:
        emit(explanation_report(explanation))
