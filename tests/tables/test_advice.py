"""Advice in a message must work when it is followed."""

import shlex

import pytest

from tests.support import blobs, frame_of

ROWS = [(round(i * 0.37 % 3 + 5 * (i % 2), 2), round(i * 1.3 % 7, 1), "ab"[i % 2]) for i in range(30)]


def lines(form, header="x,z,y\n"):
    return header + "".join(form.format(*row, i=i) + "\n" for i, row in enumerate(ROWS))


@pytest.mark.parametrize(
    ("text", "flags", "advice", "followed"),
    [
        (lines("{:7.2f} {:9.1f}  {}", ""), "--no-header --label 3", "--sep whitespace", None),
        (lines('  {}\t {}   "{} c"', "x z y\n"), "--label y", "--sep whitespace", None),
        ("0,2.5,0\n3,0.4,1\n" + "6,0.5,0\n9,2.4,1\n" * 14, "--label 3", "--no-header", None),
        (lines("{},{},{}", "p,q,r\nx,z,y\n"), "--label y", "--skip-rows 1", None),
        (lines("{},{},{}", "1,2,a\nx,z,y\n"), "--label y", "--skip-rows 1", None),
        (lines('{i},"1,{i:03}",{2}'), "--label y", "--thousands", "--thousands ,"),
        (lines("{},{},{}") + "1,2\n", "--label y", "--on-bad-rows skip", None),
        (lines("{},{},{}").replace(",1.3,", ",n.d.,"), "--label y", "--na-values", "--na-values n.d."),
        (lines("{},{},{}").replace(",1.3,", ",n.d.,"), "--label y", "--categorical", "--categorical z"),
        (lines("{},{},é{}").encode("cp1252"), "--label y", "--encoding", "--encoding cp1252"),
        ("d,y\n" + "01/02/2024,a\n03/04/2024,b\n" * 15, "--label y --features d", "--date-order dmy", None),
    ],
)
def test_a_refusal(run, write, text, flags, advice, followed):
    words = ["fit", write(text), "--backend", "knn", "--json", *flags.split()]
    assert advice in run(*words, code=1).err
    assert run(*words, *shlex.split(followed or advice)).json["rows"] == 30


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gaussian-kde", "parzen", "knn"])
@pytest.mark.parametrize("advice", ["--scale rank", "--na-values 1000000000"])
def test_a_wild_cell(run, write, backend, advice):
    points, labels = blobs(200, 2, 2, 0)
    points[:, 0] += 4 * labels
    fresh = write(frame_of(points[100:], labels[100:]), "fresh.csv")
    points[5, 0] = 1e9
    words = ["fit", write(frame_of(points[:100], labels[:100])), "--label", "y", "--backend", backend]
    warning = run(*words).err
    assert 'line 7, column "x0": 1000000000 lies so far out' in warning
    assert advice.split()[0] in warning
    assert "far out" not in run(*words, *advice.split()).err
    run("evaluate", "model.pkl", fresh, "--min", "accuracy=0.9")


def test_every_column_with_bad_cells_is_named(run, write):
    text = lines("{},{},{}").replace("\n0.74,", "\noops,").replace(",1.3,", ",n.d.,")
    assert 'Columns with bad cells: "x" (line 4), "z" (line 3)' in run("fit", write(text), "--label", "y", code=1).err


@pytest.mark.parametrize("verb", [["fit", "--label", "y"], ["evaluate", "model.pkl"]])
def test_skipping_every_row_names_the_cause(run, write, verb):
    run("fit", write(lines("{},{},{}")), "--label", "y", "--backend", "knn")
    message = run(*verb, write(lines("{},{},{},1,2")), "--on-bad-rows", "skip", code=1).err
    assert "every row is bad" in message
    assert "5 fields where the header has 3" in message
    assert "--on-bad-rows" not in message


@pytest.mark.parametrize(("bad", "advised"), [(2, True), (12, False)])
def test_skipping_is_advised_only_for_a_few_rows(run, write, bad, advised):
    message = run("fit", write(lines("{},{},{}") + "1,2\n" * bad), "--label", "y", code=1).err
    assert ("--on-bad-rows skip" in message) == advised
    assert ("12 of 42 rows read are bad" in message) != advised


@pytest.mark.parametrize("order", [1, -1])
def test_files_that_share_only_a_key_are_to_be_joined(run, write, order):
    people = write(lines("{i},{0},{2}", "person,age,y\n"), "people.csv")
    stays = write(lines("{i},{1}", "person,stage\n"), "stays.csv")
    message = run("fit", *[people, stays][::order], "--label", "y", code=1).err
    assert 'share only "person", so they seem to be tables to join' in message
    assert "Did you mean" not in message


def test_a_misspelled_column_is_no_reason_to_join(run, write):
    files = [write(lines("{},{},{}", f"x,{name},y\n"), name) for name in ("mass", "masse")]
    assert 'Did you mean "masse"' in run("fit", *files, "--label", "y", code=1).err
