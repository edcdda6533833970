"""Any bytes give a result or a kdeclf error. FUZZ_ROUNDS=100 makes a long run of it."""

import os
from pathlib import Path

import joblib
import numpy as np
import pytest

from kdeclf.model import container
from tests.formats import FORMATS, mixed_table
from tests.support import EVERY, PENGUINS, sealed

SEEDS = range(10 * int(os.environ.get("FUZZ_ROUNDS", 1)))
pytestmark = pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 1)) for seed in SEEDS]
)

TABLES = sorted((Path(__file__).parent / "tables/files").glob("*/*"))
SCRAPS = [
    *(bytes([byte]) for byte in b',;\t|"\r\n .-+e019\0\xff'),
    *b'"" \r\n NA inf 1e308 1e-320 1,234 99999999999999999999999 True 2024-02-30 1/2/2024 sep=; Total #N/A'.split(b" "),
    *(text.encode() for text in ("\ufeff", "\u2028", "\u0663", "\u00b2", "\u00a0", "kind", "mass", "\n\n\n")),
]
FLAGS = ["--on-bad-rows skip", "--skip-rows 1", "--sep ;", "--decimal ,", "--thousands .", "--encoding cp1252"]
ODD_VALUES = [None, True, -1, 0, 1, 2**62, 10**400, 0.0, 1e-320, 1e308, np.nan, np.inf, "", "cv", "\ud800", b"", [], {}]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def mangled(rng, data):
    for _ in range(rng.integers(1, 6)):
        at, other = rng.integers(len(data) + 1, size=2)
        scrap = pick(rng, [pick(rng, SCRAPS), pick(rng, SCRAPS), data[other : other + 30], rng.bytes(1), b""])
        data = data[:at] + scrap + data[at + pick(rng, [0, 0, 1, 3, 40]) :]
    return data


def ends_well(result):
    assert result.code in (0, 1, 2)
    assert result.code == 0 or "error: " in result.err
    return result.code == 0


def assert_probabilities(table):
    """A skipped row has none. Any other has numbers from 0 to 1 that add up to one."""
    cells = table.filter(regex="^p_")
    skipped = table.status == "bad-row" if "status" in table else np.zeros(len(table), bool)
    assert (cells[skipped] == "").all(axis=None)
    # The writer leaves NaN empty, which cannot be read as a float.
    probabilities = cells[~skipped].to_numpy(float)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-9)


@pytest.mark.slow
def test_tables(run, write, fitted, seed):
    rng = np.random.default_rng(seed)
    model = fitted("gaussian-kde", Path(__file__).parent / "tables/files/same/clean.csv", "kind")
    for _ in range(15):
        table = write(mangled(rng, pick(rng, TABLES).read_bytes()))
        flags = " ".join(flag for flag in FLAGS if rng.random() < 0.12).split()
        if ends_well(run("fit", table, "--label", "kind", "--backend", pick(rng, EVERY), *flags, code=None)):
            run("inspect", "model.pkl", "--json")
        flags += ["--no-header"] * (rng.random() < 0.1)
        if ends_well(result := run("predict", model, table, "--proba", *flags, code=None)):
            assert_probabilities(result.table)
        ends_well(run("evaluate", model, table, *flags, code=None))


@pytest.mark.slow
def test_formats(run, write, seed):
    """Where a format has a checksum, damage must not change an answer."""
    rng, table = np.random.default_rng(seed), mixed_table(0, 30)
    run("fit", write(table), "--label", "y", "--backend", "parzen", "--bandwidth", 1, "--dates", "at")
    answers = run("predict", "model.pkl", "table.csv", "--proba").out
    for name, encode in FORMATS.items():
        data = encode(table)
        for _ in range(3):
            at = rng.integers(len(data))
            flipped = data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :]
            path = write(pick(rng, [flipped, flipped, data[:at], mangled(rng, data)]), "damaged")
            if ends_well(result := run("predict", "model.pkl", path, "--proba", code=None)):
                assert result.out == answers or name not in ("gzip", "bzip2", "xz", "zip", "xlsx", "jsonl.gz")
            flags = pick(rng, [[], [], ["--sep", "whitespace"], ["--on-bad-rows", "skip"]])
            ends_well(
                run("fit", path, "--label", "y", "--backend", "knn", "--k", 1, "-o", "other.pkl", *flags, code=None)
            )


@pytest.mark.slow
def test_damaged_models_never_give_other_answers(run, write, fitted, seed):
    rng, path = np.random.default_rng(seed), fitted(EVERY[seed % 5], PENGUINS, "species")
    data, answers = path.read_bytes(), run("predict", path, PENGUINS, "--proba").out
    for _ in range(15):
        at = pick(rng, [rng.integers(len(data)), rng.integers(1500), len(data) - 1 - rng.integers(500)])
        flipped = data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :]
        model = write(pick(rng, [flipped, data[:at], mangled(rng, data)]), "model.pkl")
        if ends_well(result := run("predict", model, PENGUINS, "--proba", code=None)):
            assert result.out == answers


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.slow
def test_resealed_models(run, write, fitted, seed):
    rng, path = np.random.default_rng(seed), fitted(EVERY[seed % 5], PENGUINS, "species")
    table = write("".join(PENGUINS.read_text().splitlines(keepends=True)[::20]))
    for _ in range(20):
        content = joblib.load(path)
        parent, key = pick(rng, list(places(content)))
        if key in ("bytes", "dtype") and parent["bytes"]:
            array = container.unpack_array(parent).copy()
            odd = [0, -1, 7, 2**40] + [1e-310, 1e99, 1e300, np.nan, -np.inf] * (array.dtype.kind == "f")
            with np.errstate(over="ignore"):
                array.flat[rng.integers(array.size)] = np.array(pick(rng, odd)).astype(array.dtype)
            parent.update(container.pack_array(pick(rng, [array, array, array[1:], array[::-1], array[None]])))
        elif rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = pick(rng, ODD_VALUES)
        model = write(sealed(content), "model.pkl")
        if ends_well(result := run("predict", model, table, "--proba", "--novelty", "--coverage", 0.9, code=None)):
            assert_probabilities(result.table)
            ends_well(run("drift", model, table, code=None))
            ends_well(run("explain", model, table, "--row", 1, code=None))
            ends_well(run("inspect", model, *["--json"] * (seed % 2), code=None))
