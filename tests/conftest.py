import gc
import json
from dataclasses import dataclass

import pandas as pd
import pytest
from typer.testing import CliRunner

from kdeclf.cli.main import app
from kdeclf.messages import notices
from tests.support import TRAIN, Heard, csv_of


def pytest_collection_finish():
    """The collector would otherwise walk every module and test, again and again."""
    gc.freeze()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def table(self):
        return csv_of(self.out)

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


def invoke(*words, stdin=None, code=0):
    """Run a command inside this process, which is many times quicker than starting another."""
    result = CliRunner().invoke(app, [str(word) for word in words], input=stdin, catch_exceptions=False)
    assert code is None or result.exit_code == code, result.stderr
    return Outcome(result.exit_code, result.stdout_bytes.decode(), result.stderr)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return invoke


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="table.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return to_file


@pytest.fixture
def heard():
    with notices.listening(listener := Heard()):
        yield listener


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """The path of a model, fitted once for each set of arguments."""
    paths = {}

    def model(backend="gaussian-kde", table=TRAIN, label="y"):
        if (backend, table) not in paths:
            paths[backend, table] = tmp_path_factory.mktemp("model") / "model.pkl"
            invoke("fit", table, "--label", label, "--backend", backend, "-o", paths[backend, table])
        return paths[backend, table]

    return model
