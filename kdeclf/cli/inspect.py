"""The `inspect` command shows what a model learned."""

from typing import Annotated

from kdeclf.cli.console import emit, emit_json, running
from kdeclf.cli.options import FigureFolder, Json, ModelPath, Report, RunFlags, grouped, text
from kdeclf.cli.outputs import page_writer
from kdeclf.errors import OptionError
from kdeclf.options.text import typed_list


@grouped
def inspect(
    *,
    model_path: ModelPath,
    as_json: Json = False,
    report: Report = None,
    figure_folder: FigureFolder = None,
    axes: Annotated[
        str | None, text("A,B", "The columns of the page's decision regions. Default: the top two.")
    ] = None,
    run: RunFlags,
) -> None:
    """Show what a model learned.

    --report writes its model card: one page for a reviewer, in plain words.

    \b
    kdeclf inspect model.pkl
    kdeclf inspect model.pkl --report card.html --figures plots
    """
    from kdeclf.model.file import read_model
    from kdeclf.operations.describe import inspect_model
    from kdeclf.reports.model import model_report

    if axes is not None and report is None and figure_folder is None:
        raise OptionError("--axes chooses the columns of a plot, so it needs --report or --figures.")
    with (
        running(run.jobs, run.quiet) as record,
        page_writer("inspect", report, figure_folder, [model_path]) as write_page,
    ):
        model = read_model(model_path)
        if write_page:
            from kdeclf.reports.card import card_page, chosen_axes

            chosen = chosen_axes(model, typed_list(axes))
        description = inspect_model(model)
        if write_page:
            write_page(card_page(f"Model card: {model_path}", model, description, chosen))
    if as_json:
        emit_json(record.added_to(description))
    else:
        emit(model_report(description))
