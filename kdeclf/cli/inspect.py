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
    from kdeclf.description import describe_model
    from kdeclf.importance import feature_importance
    from kdeclf.reports.model import model_report
    from kdeclf.store.file import read_model

    with running(run.jobs, run.quiet), page_writer(report, [model_path]) as write_page:
        model = read_model(model_path)
        description = describe_model(model) | {"importance": feature_importance(model)}
        if write_page:
            from kdeclf.reports.pages import model_page

            write_page(model_page(model_path, model, description))
    emit_json(description) if as_json else emit(model_report(description))
