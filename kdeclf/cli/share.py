"""The `share` command makes a model that holds no row."""

from typing import Annotated

from kdeclf.cli.console import conclude, running
from kdeclf.cli.options import EncoderPlace, Json, ModelPath, RunFlags, grouped, text
from kdeclf.cli.outputs import model_stream
from kdeclf.options.text import typed_list
from kdeclf.tables.access import PUBLIC


@grouped
def share(
    *,
    model_path: ModelPath,
    output: Annotated[str, text("FILE", "Where to write the shared model.", "--output", "-o")],
    min_rows: Annotated[int, text("N", "Keep nothing that rests on fewer people than this. Default: 5.")] = 5,
    keep: Annotated[str | None, text("A,B", "Columns whose values identify nobody, and may be shared.")] = None,
    encoder: EncoderPlace = None,
    as_json: Json = False,
    run: RunFlags,
) -> None:
    """Make a model that holds no row, to hand over.

    \b
    kdeclf share model.pkl -o shared.pkl
    kdeclf share model.pkl --keep product,town -o shared.pkl
    """
    from kdeclf.model.file import read_model, write_model
    from kdeclf.operations.share import share_model
    from kdeclf.reports.summary import share_summary

    with running(run.jobs, run.quiet) as record, model_stream(output, as_json, [model_path], PUBLIC) as stream:
        model, figures = share_model(read_model(model_path, encoder), min_rows, typed_list(keep))
        write_model(model, stream)
    conclude(share_summary(figures, output), record.added_to(figures), run.quiet, as_json)
