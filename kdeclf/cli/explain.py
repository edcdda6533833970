from typing import Annotated

from kdeclf.cli.console import emit, emit_json, running
from kdeclf.cli.options import EncoderPlace, Json, ModelPath, ReadFlags, RunFlags, TablePath, grouped, text


@grouped
def explain(
    *,
    model_path: ModelPath,
    table: TablePath,
    row: Annotated[int, text("N", "Which data row, counting from 1.")],
    as_json: Json = False,
    reading: ReadFlags,
    encoder: EncoderPlace = None,
    run: RunFlags,
) -> None:
    """Show why one row got its label.

    \b
    kdeclf explain model.pkl test.csv --row 7
    """
    from kdeclf.cli import translate
    from kdeclf.operations.explain import explain_row
    from kdeclf.reports.explanation import explanation_report
    from kdeclf.scoring.decision_options import DecisionOptions

    options = translate.read_options(reading)
    with (
        running(run.jobs, run.quiet),
        translate.scoring(model_path, encoder, [table], options, DecisionOptions()) as (rows, decider, _),
    ):
        explanation = explain_row(decider.model, rows, row - 1)
    emit_json(explanation) if as_json else emit(explanation_report(explanation))
