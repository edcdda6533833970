"""Prints docs/commands.md from the program's real help; `make docs` writes it."""

from typer.testing import CliRunner

from kdeclf.cli.main import app


def reference():
    page = "# Commands\n\n`make docs` generates this page from `--help`.\n"
    for words in [[], *([command.callback.__name__] for command in app.registered_commands)]:
        shown = CliRunner().invoke(app, [*words, "--help"], prog_name="kdeclf", terminal_width=100).stdout
        page += f"\n## {' '.join(['kdeclf', *words])}\n\n```text\n{shown}```\n"
    return page


if __name__ == "__main__":
    print(reference(), end="")
