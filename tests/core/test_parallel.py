import threading

import pytest

from fewbeat.core import parallel
from fewbeat.core.parallel import map_in_threads, single_threaded


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)


def test_nested_maps_keep_their_order_and_share_the_threads():
    threads = set()

    def row(tens):
        return list(map_in_threads(lambda ones: threads.add(threading.get_ident()) or tens + ones, range(10)))

    assert [cell for cells in map_in_threads(row, range(0, 200, 10)) for cell in cells] == list(range(200))
    assert len(threads) <= 2


def test_an_idle_thread_takes_parts_of_the_one_long_item():
    both = threading.Barrier(2, timeout=60)

    def work(parts):
        return sorted(map_in_threads(lambda _: both.wait(), range(parts)))

    assert list(map_in_threads(work, [0, 2])) == [[], [0, 1]]


def test_an_inner_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda top: list(map_in_threads(lambda n: top / n, [2, 1, 0])), [1, 2]))


def test_stopping_the_outer_map_ends_an_endless_inner_one():
    begun, ended = threading.Event(), threading.Event()

    def work(endless):
        if not endless:
            return begun.wait(60)
        try:
            return sum(map_in_threads(lambda _: begun.set() or 0, iter(int, 1)))
        finally:
            ended.set()

    results = map_in_threads(work, [False, True])
    next(results)
    results.close()
    assert ended.wait(60)


def test_one_item_or_another_engine_s_thread_starts_no_thread():
    here = [threading.get_ident()]
    assert list(map_in_threads(lambda _: threading.get_ident(), [0])) == here
    with single_threaded():
        assert list(map_in_threads(lambda _: threading.get_ident(), range(5))) == 5 * here
