from typing import Annotated

from typer import Option

from kdeclf.cli.console import GateFailure, emit, emit_json, running
from kdeclf.cli.options import (
    ColumnFlags,
    DecisionFlags,
    GateFlags,
    Json,
    ModelFlags,
    ReadFlags,
    Report,
    RunFlags,
    TablePath,
    grouped,
)
from kdeclf.cli.outputs import page_writer


@grouped
def cv(
    *,
    table: TablePath,
    columns: ColumnFlags,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many stratified folds.")] = 5,
    settings: ModelFlags,
    deciding: DecisionFlags,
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
    from kdeclf.crossval import Folds, ranked
    from kdeclf.features.dataset import read_dataset
    from kdeclf.reports.scores import ranking_report, score_report

    options, bounds = translate.read_options(reading), translate.bounds(gate, deciding)
    translate.plain_policy(deciding)
    every = settings.backend == "all"
    recipes = translate.every_recipe(settings) if every else [translate.recipe(settings, None)]
    with running(run.jobs, run.quiet), page_writer(report, [table, deciding.costs]) as write_page:
        data = read_dataset(table, options, translate.column_choices(columns))
        policy = translate.policy(deciding, data.classes, data.priors, options.encoding)
        split = Folds(data, folds, settings.seed)
        results = ranked([split.validate(recipe, policy) for recipe in recipes])
        best = results[0]
        ranking = {result.backend: result.figures | {"seconds": result.seconds} for result in results} if every else {}
        if write_page:
            from kdeclf.reports.pages import score_page

            write_page(
                score_page(
                    f"{best.backend}, cross-validated on {data.batch.source}",
                    best.figures,
                    best.card,
                    ranking,
                )
            )
    if as_json:
        emit_json({"backends": ranking} if every else best.figures)
    else:
        emit(ranking_report(ranking) if every else score_report(best.figures))
    if failures := [failure for bound in bounds if (failure := bound.failure(best.figures))]:
        raise GateFailure(*failures)
