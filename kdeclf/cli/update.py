"""The `update` command adds, corrects or forgets a model's rows."""

import sys
from typing import Annotated

from typer import Argument

from kdeclf.cli.console import conclude, running
from kdeclf.cli.options import EncoderPlace, Json, ModelPath, RunFlags, grouped, text
from kdeclf.cli.outputs import model_stream
from kdeclf.errors import OptionError
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.atomic import locked


@grouped
def update(
    *,
    model_path: ModelPath,
    tables: Annotated[
        list[str] | None, Argument(metavar="[TABLE...]", help="Labelled rows to learn.", show_default=False)
    ] = None,
    output: Annotated[str, text("FILE", "Where to write the new model. It may be MODEL.", "--output", "-o")],
    forget: Annotated[
        list[str] | None, text("FILE", "Ids of rows to remove: one on each line, or a table with the id column.")
    ] = None,
    reading: ReadOptions,
    encoder: EncoderPlace = None,
    as_json: Json = False,
    run: RunFlags,
) -> None:
    """Add, correct or forget a model's rows.

    \b
    kdeclf update model.pkl new.csv -o model.pkl
    kdeclf update model.pkl --forget ids.txt -o model.pkl
    """
    from kdeclf.cli import translate
    from kdeclf.model.file import read_model, write_model
    from kdeclf.operations.id_lists import read_ids
    from kdeclf.operations.new_rows import Offer, read_offer
    from kdeclf.operations.update import id_column, update_model
    from kdeclf.reports.summary import update_summary
    from kdeclf.tables.sources import open_tables

    if not (tables or forget):
        raise OptionError("there is nothing to update with. Give a table, --forget, or both.")
    offer = Offer()
    tables = tables or []
    forget = forget or []
    writing = model_stream(output, as_json, [*tables, *forget], if_unchanged=True)
    with running(run.jobs, run.quiet) as record, locked(output), writing as stream:
        model = read_model(model_path, encoder)
        ids = [each for path in forget for each in read_ids(path, id_column(model), reading, bool(tables))]
        model.require_rows("be updated")
        if tables:
            options = model.schema.reading(reading)
            with open_tables(translate.expanded(tables), options, model.schema.used_names) as rows:
                offer = read_offer(rows, model, model.schema.label, model.schema.roles)
        model, figures = update_model(model, offer, ids)
        write_model(model, stream)
    conclude(update_summary(figures, output, sys.stderr.isatty()), record.added_to(figures), run.quiet, as_json)
