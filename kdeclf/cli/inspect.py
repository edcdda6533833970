from kdeclf.cli.console import emit, emit_json, running
from kdeclf.cli.options import Json, ModelPath, Report, RunFlags, grouped
from kdeclf.cli.outputs import page_writer


@grouped
def inspect(*, model_path: ModelPath, as_json: Json = False, report: Report = None, run: RunFlags) -> None:
    """Show what a model learned.

    \b
    kdeclf inspect model.pkl
    kdeclf inspect model.pkl --report model.html
    """
    from kdeclf.model.file import read_model
    from kdeclf.operations.describe import inspect_model
    from kdeclf.reports.model import model_report

    with running(run.jobs, run.quiet), page_writer(report, [model_path]) as write_page:
        model = read_model(model_path)
        description = inspect_model(model)
        if write_page:
            from kdeclf.reports.pages import model_page

            write_page(model_page(model_path, model, description))
    emit_json(description) if as_json else emit(model_report(description))
