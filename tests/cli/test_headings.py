import re

import pytest

from kdeclf.cli.headings import COMMANDS, FLAGS
from kdeclf.cli.main import app

NAMES = [command.callback.__name__ for command in app.registered_commands]


def sections(shown):
    parts = re.split(r"^(\w[\w ]*):\n", shown, flags=re.MULTILINE)
    rows = (re.findall(r"^  (?:-\w, )?(\S+)", part, re.MULTILINE) for part in parts[2::2])
    return dict(zip(parts[1::2], rows, strict=True))


def test_flags_stand_under_headings_with_the_commonest_first(run):
    assert [(heading, rows[0]) for heading, rows in sections(run("cv", "--help").out).items()][1:] == [
        ("Columns", "--label"),
        ("Options", "--folds"),
        ("Output", "--output"),
        ("Gates", "--min"),
        ("Model", "--backend"),
        ("Decisions", "--positive"),
        ("Reading", "--sep"),
        ("Running", "--quiet"),
    ]


def test_every_command_stands_under_one_heading(run):
    shown = sections(run("--help").out)
    assert shown["Learn and predict"] == ["fit", "predict"]
    assert sorted(name for heading in COMMANDS for name in shown[heading]) == sorted(NAMES)


def test_the_headings_name_real_flags_once(run):
    shown = {flag for name in NAMES for rows in sections(run(name, "-h").out).values() for flag in rows}
    named = [f"--{name}" for names in FLAGS.values() for name in names.split()]
    assert sorted(named) == sorted(shown.intersection(named))


@pytest.mark.parametrize("name", ["", *NAMES])
def test_help_fits_80_columns(run, name):
    assert [line for line in run(*name.split(), "--help").out.splitlines() if len(line) > 80] == []
