"""Help under headings, the commonest first. Typer can group only with Rich, which is slow to import."""

from typing import Any

from typer.core import TyperGroup

FLAGS = {
    "Columns": (
        "label id ignore features categorical text dates group time gap weight label-sep blank-label date-format"
    ),
    "Options": "",  # Any flag that is not named here: those of one command alone.
    "Output": (
        "output format keep keep-all proba reasons neighbours json report figures axes log-density escape-formulas"
    ),
    "Gates": "min max",
    "Model": "backend rising falling max-points encoder seed bandwidth scale calibrate naive covariance kernel k",
    "Decisions": (
        "positive threshold recall precision best value min-confidence novelty top priors costs coverage by-class"
    ),
    "Reading": "sep encoding na-values on-bad-rows sheet decimal thousands date-order skip-rows no-header header-rows",
    "Running": "quiet jobs scheduler help",
}
COMMANDS = {
    "Learn and predict": "fit predict",
    "Measure": "evaluate cv compare",
    "Understand": "inspect explain",
    "Keep a model in use": "update drift suggest share",
}


def write_sections(formatter: Any, rows: dict[str, tuple[str, str]], headings: dict[str, str]) -> None:
    named = " ".join(headings.values()).split()
    for heading, names in headings.items():
        own = names.split() or [name for name in rows if name not in named]
        if shown := [rows[name] for name in own if name in rows]:
            with formatter.section(heading):
                formatter.write_dl(shown, col_max=22)


class Program(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name.ljust(8), each.get_short_help_str(80)) for name, each in self.commands.items()}
        write_sections(formatter, rows, COMMANDS)
        with formatter.section("Options"):
            formatter.write_dl([row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))])
