"""The recipes of docs/databases.md, and what the real clients print. `.ci/databases` installs the programs."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kdeclf import read_table
from kdeclf.columns.legacy import OldMatcher
from kdeclf.infer.tags import find_tags
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.lists import items_in
from tests.support import ROOT, csv_of

FOLDERS = [Path(sys.executable).parent, ROOT / "build/databases/bin", os.environ["PATH"]]
PATH = os.pathsep.join(map(str, FOLDERS + glob("/usr/lib/postgresql/*/bin")))
CLIENTS = {
    "SQLite": "sqlite3 -csv -header shop.db",
    "DuckDB": "duckdb -csv shop.duckdb",
    "PostgreSQL": "psql -X --csv -d shop -c",
}
TYPES = {
    "id": "bigint",
    "spend": "float8",
    "member": "boolean",
    "plan": "text",
    "joined": "timestamptz",
    "place": "float8[]",
    "counts": "int[]",
    "sizes": "int[]",
    "extras": "text[]",
    "basket": "text[]",
    "topics": "text[]",
    "churned": "text",
}
GOODS = ["tea", "green tea", "o'clock", "salt, fine", "jam", "rye", "figs", "oil", "rice", "soap"]


def customers():
    rng = np.random.default_rng(0)
    for row in range(90):
        side = row % 2
        cells = {
            "spend": round(rng.normal(side), 3),
            "member": bool(rng.random() < 0.3 + 0.4 * side),
            "plan": ["basic", "plus"][int(rng.random() < 0.3 + 0.4 * side)],
            "joined": f"2024-03-{rng.integers(1, 29):02} {rng.integers(6, 14) + 4 * side:02}:15:00.5+00:00",
            "place": rng.normal(side, size=3).round(2).tolist(),
            "counts": rng.poisson(4 + side, 3).tolist(),
            "sizes": [[1, 2], [3], []][rng.integers(2) + side],
            "extras": [["a", "b c"], ["a"], ["d,e"]][rng.integers(2) + side],
            "basket": rng.choice(GOODS[3 * side :][:7], rng.integers(1, 5), replace=False).tolist(),
            "topics": [["bills"], ["bills", "late fee"], ["late fee", "app"], []][rng.integers(3) + side],
            "churned": ["no", "yes"][side],
        }
        yield {"id": row} | {name: None if rng.random() < 0.06 else cell for name, cell in cells.items()}


ROWS = list(customers())
CLEAN = pd.DataFrame(ROWS).map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell).to_csv(index=False)


def literal(cell, arrays):
    if isinstance(cell, list):
        items = ", ".join(literal(item, arrays) for item in cell)
        return (
            (f"ARRAY[{items}]" if cell else "'{}'" if arrays == "PostgreSQL" else "[]")
            if arrays
            else literal(json.dumps(cell), arrays)
        )
    return "NULL" if cell is None else "'" + cell.replace("'", "''") + "'" if isinstance(cell, str) else str(cell)


class Database:
    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        # No setting of the developer's may lead a client to another server, or change what it prints.
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
        self.environment |= {"PATH": PATH, "HOME": str(folder), "PGHOST": str(folder), "PGUSER": "tester", "TZ": "UTC"}
        self.environment["PYTHONPATH"] = str(ROOT)

    def run(self, *words, user=None, **settings):
        environment = self.environment | settings
        done = subprocess.run(words, cwd=self.folder, env=environment, user=user, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def query(self, sql, zone="UTC"):
        return self.run(*CLIENTS[self.name].split(), sql, TZ=zone, PGTZ=zone)


@pytest.fixture(scope="module", params=["SQLite", "DuckDB", pytest.param("PostgreSQL", marks=pytest.mark.slow)])
def database(request):
    name = request.param
    for program in [CLIENTS[name].split()[0], *["initdb", "pg_ctl"] * (name == "PostgreSQL")]:
        if not shutil.which(program, path=PATH):
            pytest.skip(f"{program} is not installed; run .ci/databases")
    # A socket's path must be short, and pytest's folders are closed to other users.
    folder = tempfile.mkdtemp()
    request.addfinalizer(lambda: shutil.rmtree(folder))
    own = Database(name, Path(folder))
    if name == "PostgreSQL":
        # The server does not run as root.
        if user := "nobody" if os.geteuid() == 0 else None:
            shutil.chown(folder, user)
        own.run("initdb", "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N", user=user)
        own.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h '' -k {folder} -F", user=user)
        request.addfinalizer(lambda: own.run("pg_ctl", "stop", "-D", "data", "-m", "immediate", user=user))
        own.run("psql", "-X", "-d", "postgres", "-c", "CREATE DATABASE shop")
    arrays = name != "SQLite" and name
    columns = ", ".join(f"{column} {kind if arrays or '[' not in kind else 'text'}" for column, kind in TYPES.items())
    values = ", ".join(f"({', '.join(literal(cell, arrays) for cell in row.values())})" for row in ROWS)
    own.query(f"CREATE TABLE customers ({columns}); INSERT INTO customers VALUES {values}")
    return own


@pytest.mark.slow
def test_the_recipe_fills_a_table_that_joins_on_the_id(database):
    page = (ROOT / "docs/databases.md").read_text("utf-8")
    recipe = re.search(rf"## {database.name}\n\n```bash\n(.*?)```", page, re.DOTALL)[1]
    # The last step runs twice, and must replace its rows.
    database.run("bash", "-euo", "pipefail", "-c", recipe + re.split(r"-o scored\.\w+\n", recipe)[1])
    joined = csv_of(database.query("SELECT churned, prediction FROM customers JOIN scored USING (id)"))
    assert len(joined) == len(ROWS)
    assert (joined.churned == joined.prediction).mean() > 0.8
    if database.name != "PostgreSQL":
        kinds = csv_of(database.query("SELECT typeof(id), typeof(prediction), typeof(p_yes) FROM scored"))
        assert kinds.iloc[0].tolist() in (["integer", "text", "real"], ["BIGINT", "VARCHAR", "DOUBLE"])


def test_a_query_with_no_rows(database, run, write):
    run("fit", write(CLEAN), "--label", "churned", "--features", "spend", "--backend", "knn")
    printed = database.query("SELECT * FROM customers WHERE id < 0")
    result = run("predict", "model.pkl", "-", stdin=printed, code=None)
    assert (result.code, result.out) == ((1, "") if database.name == "SQLite" else (0, "prediction\n"))


@pytest.mark.parametrize("database", ["DuckDB"], indirect=True)
def test_intervals_and_infinite_times_keep_their_values(database, run, write):
    rows = """
        (1, INTERVAL '14 months 3 days 100 hours 1.5 seconds', TIMESTAMPTZ 'infinity', DATE '-infinity',
         [INTERVAL 1 day]),
        (2, INTERVAL 0 seconds, '-infinity', 'infinity', []),
        (3, NULL, '2021-02-03 04:05:06+00', NULL, NULL)"""
    database.query(f"COPY (FROM (VALUES {rows}) AS t(x, wait, until, day, gaps)) TO 'odd.parquet'")
    odd = database.folder / "odd.parquet"
    run("fit", write("x,y\n1,a\n2,a\n8,b\n9,b\n"), "--label", "y", "--backend", "knn")
    kept = run("predict", "model.pkl", odd, "--keep-all").table
    assert kept.wait.tolist() == ["1 year 2 months 3 days 100:00:01.5", "00:00:00", ""]
    assert kept.day.tolist() == ["-infinity", "infinity", ""]
    for name in ("out.jsonl", "out.xlsx"):
        run("predict", "model.pkl", odd, "--keep", "until", "-o", name)
        assert read_table(name, text=["until"]).until[0] == "infinity"
    run("predict", "model.pkl", odd, "--keep-all", "-o", database.folder / "out.parquet")
    typed = "SELECT wait::INTERVAL AS wait, until, day, gaps::INTERVAL[] AS gaps FROM '{}.parquet'"
    assert database.query(typed.format("out")) == database.query(typed.format("odd"))


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param("--label churned --ignore topics", marks=pytest.mark.slow),
        "--label churned --ignore topics --backend parzen --bandwidth 1 --text basket --dates joined",
        pytest.param("--label topics --features spend,member,extras", marks=pytest.mark.slow),
    ],
)
def test_what_a_client_prints_reads_as_the_clean_file(database, run, flags):
    def scores(model, table):
        return run("predict", model, "-", "--proba", stdin=table).out.splitlines()

    def fit(model, table):
        run("fit", "-", "--id", "id", "-o", model, *flags.split(), stdin=table)

    printed, in_india = (
        database.query("SELECT * FROM customers ORDER BY id", zone) for zone in ("UTC", "Asia/Kolkata")
    )
    assert database.name == "SQLite" or (".5+00," in printed and ".5+05:30," in in_india)
    fit("clean.pkl", CLEAN)
    expected = scores("clean.pkl", CLEAN)
    assert scores("clean.pkl", printed) == scores("clean.pkl", in_india) == expected
    measured = [run("evaluate", "clean.pkl", "-", stdin=table).out for table in (printed, CLEAN)]
    assert measured[0] == measured[1]
    if database.name == "SQLite":
        # It has no booleans, so a model fitted on its output takes them as the numbers they are.
        fit("clean.pkl", CLEAN.replace("True", "1").replace("False", "0"))
        expected = scores("clean.pkl", CLEAN)
    fit("client.pkl", printed)
    assert scores("client.pkl", printed) == scores("client.pkl", CLEAN) == expected


@pytest.mark.parametrize("database", ["SQLite", "DuckDB"], indirect=True)
def test_a_database_file_is_answered_with_a_pipe_that_works(database, run):
    path = database.folder / CLIENTS[database.name].split()[-1]
    message = run("fit", path, "--label", "churned", code=1).err
    assert f"{database.name} database, not a table" in message
    query = message.splitlines()[-1].partition(" | kdeclf fit - ")[0].replace("my_table", "customers")
    assert csv_of(database.run("bash", "-c", query)).shape == (len(ROWS), len(TYPES))


def test_a_dump_is_answered_with_a_pipe(run, tmp_path):
    (tmp_path / "shop.dump").write_bytes(b"PGDMP\x01\x0e\x00\x04\x08")
    assert "psql --csv" in run("fit", "shop.dump", "--label", "y", code=1).err


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("{}", []),
        ("{1,2.5,007}", [1, 2.5, "007"]),
        (r'{a,"b \"c\"",NULL,"NULL",o' "'clock}", ["a", 'b "c"', "NULL", "o'clock"]),
        (r"[a b, 'c,d', 'it\'s', NULL]", ["a b", "c,d", "it's"]),
        ('["a", null]', ["a"]),
        ("[urgent] call [today]", None),
        ('{"a": 1}', None),
        ("[0, 10)", None),
    ],
)
def test_the_items_of_a_list(text, items):
    assert items_in(text) == items


def test_a_level_that_an_older_model_stored_as_typed_is_still_found():
    assert OldMatcher(["{a,b}", "{a}"]).find('["a", "b"]') == "{a,b}"


def test_classes_in_brackets_are_not_tags():
    cells = (["[low]", "[high]"], ["{1,2}", "{2,5}"], ["{a}", "{a,b}", "NULL"])
    assert [find_tags(TextColumn.of(each), "y", "table")[0] for each in cells] == [None, None, "|"]
