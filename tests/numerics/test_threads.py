import sys
import threading

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from kdeclf.numerics.threads import map_pieces, threads, usable_cores


def blas_threads(_=None):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_callers_that_overlap_leave_blas_as_they_found_it():
    entered, leave = threading.Event(), threading.Event()

    def first():
        with threads(1):
            entered.set()
            leave.wait()

    with threadpool_limits(2, user_api="blas"):
        (other := threading.Thread(target=first)).start()
        entered.wait()
        with threads(2):
            leave.set()
            other.join()
            assert map_pieces(blas_threads, range(2)) == [{1}, {1}]
        assert blas_threads() == {2}


def test_a_cpu_quota_limits_the_threads(monkeypatch, tmp_path):
    monkeypatch.setattr("kdeclf.numerics.threads.QUOTAS", [tmp_path / "cpu.max"])
    monkeypatch.setattr("joblib.cpu_count", lambda: 77)
    for quota, limited in (("max 100000", False), ("200000 100000", True)):
        (tmp_path / "cpu.max").write_text(quota)
        assert (usable_cores() == 77) == limited


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_pieces_may_have_pieces_of_their_own(jobs):
    def table(row):
        return map_pieces(lambda column: sum(map_pieces(int, [row, column, 1])), range(9))

    with threads(jobs):
        assert map_pieces(table, range(7)) == [[row + column + 1 for column in range(9)] for row in range(7)]
        with pytest.raises(ZeroDivisionError):
            map_pieces(lambda row: map_pieces(lambda column: row / (column - 3), range(9)), range(3))


def test_the_libraries_are_sought_again_only_after_an_import(monkeypatch):
    searches = []

    def counted_search():
        searches.append(1)
        return ThreadpoolController()

    monkeypatch.setattr("kdeclf.numerics.threads.ThreadpoolController", counted_search)
    for number in (1, 2):
        monkeypatch.setitem(sys.modules, f"newly_imported_{number}", sys)
        for _ in range(3):
            with threads(1):
                pass
        assert len(searches) == number
