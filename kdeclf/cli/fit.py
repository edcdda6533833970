"""The `fit` command learns a model from a labelled table."""

import sys
from typing import Annotated

from kdeclf.cli.console import conclude, running
from kdeclf.cli.options import (
    Json,
    RunFlags,
    Scheduler,
    TablePaths,
    grouped,
    text,
)
from kdeclf.cli.outputs import model_stream
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions


@grouped
def fit(
    *,
    tables: TablePaths,
    columns: ColumnOptions,
    output: Annotated[
        str, text("FILE", "Where to write the model. Default: model.pkl.", "--output", "-o")
    ] = "model.pkl",
    fitting: FitOptions,
    reading: ReadOptions,
    as_json: Json = False,
    scheduler: Scheduler = None,
    run: RunFlags,
) -> None:
    """Learn a model from a labelled table.

    \b
    kdeclf fit train.csv --label y
    kdeclf fit train.csv --label y --backend parzen --kernel epanechnikov
    """
    from kdeclf.cli import translate
    from kdeclf.model.file import write_model
    from kdeclf.operations.describe import describe_model
    from kdeclf.operations.fit import fit_table
    from kdeclf.reports.summary import fit_summary
    from kdeclf.scoring.batches import work_map
    from kdeclf.tables.sources import open_tables
    from kdeclf.training.backend_choice import backend_for

    backend_for(fitting)
    with running(run.jobs, run.quiet) as record, model_stream(output, as_json, tables) as stream:
        with open_tables(translate.expanded(tables), reading, columns.names()) as rows, work_map(scheduler) as mapper:
            model = fit_table(rows, columns, fitting, mapper)
        write_model(model, stream)
    description = describe_model(model)
    conclude(fit_summary(description, output, sys.stderr.isatty()), record.added_to(description), run.quiet, as_json)
