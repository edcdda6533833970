import pandas as pd
import pytest

from tests.support import TRAIN


def spoiled(count):
    rows = pd.read_csv(TRAIN).sample(100, random_state=0).astype({"proline": object})
    rows.iloc[:count, rows.columns.get_loc("proline")] = "broken"
    return rows


@pytest.mark.parametrize("command", ["evaluate", "compare", "drift", "cv"])
def test_a_gate_fails_if_most_rows_were_skipped(run, write, fitted, command):
    def table(bad):
        return write(spoiled(0).to_csv(index=False) + "a,ragged,row\n" * bad)

    before = {"compare": [fitted(), fitted()], "cv": ["--label", "y", "--backend", "knn"]}.get(command, [fitted()])
    words = [command, *before, "--on-bad-rows", "skip", "--json"]
    assert run(*words, table(25), "--min", "rows=1").json["skipped_share"] == 0.2
    assert "skipped_rows is 25" in run(*words, table(25), "--max", "skipped_rows=0", code=3).err
    failed = run(*words, table(101), "--min", "rows=1", code=3)
    assert failed.json["skipped_rows"] == 101
    assert "most rows (101) were skipped" in failed.err
    run(*words, table(101))
    run(*words, table(101), "--min", "rows=1", "--max", "skipped_share=0.6")


def test_no_usable_row_is_an_error_that_keeps_the_old_answers(run, write, fitted):
    answers = write("old", "answers.csv")
    words = ["predict", fitted(), "--on-bad-rows", "skip", "-o", answers]
    assert "every row is bad" in run(*words, write(spoiled(100)), code=1).err
    assert answers.read_text() == "old"
    run(*words, write(spoiled(99)))
