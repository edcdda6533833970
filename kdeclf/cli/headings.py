"""This file groups the help under headings, because Typer can do that only with Rich, which is slow to import."""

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
"""These are the headings of a command's help, the most used first, each with the names of its flags."""
COMMANDS = {
    "Learn and predict": "fit predict",
    "Measure": "evaluate cv compare",
    "Understand": "inspect explain",
    "Keep a model in use": "update drift suggest share",
}
"""These are the headings of the program's help, each with the names of its commands."""


def write_sections(formatter: Any, rows: dict[str, tuple[str, str]], headings: dict[str, str]) -> None:
    """Write the rows of help under their headings. A heading without names takes the rows that no other names.

    `rows` maps the name of a flag or command to its left and right column of help.
    """
    named = " ".join(headings.values()).split()
    for heading, names in headings.items():
        section_names = names.split() or [name for name in rows if name not in named]
        if shown := [rows[name] for name in section_names if name in rows]:
            with formatter.section(heading):
                formatter.write_dl(shown, col_max=22)


class Program(TyperGroup):
    """This is the `kdeclf` program, whose help lists the commands under headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name.ljust(8), each.get_short_help_str(80)) for name, each in self.commands.items()}
        write_sections(formatter, rows, COMMANDS)
        with formatter.section("Options"):
            formatter.write_dl([row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))])
