"""Ordered parallel maps and the thread count."""

import itertools
import threading

import pytest

from analysis_lib.utils.parallel import get_thread_count, map_in_threads
from analysis_lib.utils.validation import OptionError

TIMEOUT_SECONDS = 30


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("MIXCOUNT_THREADS", "2")


def test_map_in_threads_preserves_order():
    last_item_started = threading.Event()

    def wait_if_first(index):
        if index == 0:
            assert last_item_started.wait(TIMEOUT_SECONDS)
        elif index == 2:
            last_item_started.set()
        return index

    assert list(map_in_threads(wait_if_first, range(3))) == [0, 1, 2]


@pytest.mark.parametrize("max_threads", [1, 2])
def test_map_in_threads_raises_error_at_failing_item(max_threads):
    results = map_in_threads(int, ["1", "invalid", "3"], max_threads=max_threads)
    assert next(results) == 1
    with pytest.raises(ValueError, match="'invalid'"):
        next(results)


def test_map_in_threads_consumes_items_lazily():
    items = iter(range(1000))
    results = map_in_threads(str, items)
    assert list(itertools.islice(results, 2)) == ["0", "1"]
    results.close()
    assert next(items) < 10


def test_map_in_threads_runs_single_item_in_calling_thread():
    assert list(map_in_threads(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]


def test_get_thread_count_reads_environment(monkeypatch):
    monkeypatch.setenv("MIXCOUNT_THREADS", " 7 ")
    assert get_thread_count() == 7


def test_get_thread_count_is_one_in_worker():
    assert list(map_in_threads(lambda _: get_thread_count(), range(2))) == [1, 1]


@pytest.mark.parametrize("setting", ["0", "-1", "1.5", "all"])
def test_get_thread_count_rejects_invalid_setting(monkeypatch, setting):
    monkeypatch.setenv("MIXCOUNT_THREADS", setting)
    with pytest.raises(OptionError, match=f"MIXCOUNT_THREADS .*; got '{setting}'"):
        get_thread_count()
