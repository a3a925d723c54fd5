"""Ordered parallel maps over a thread pool, with one level of parallelism."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from operator import length_hint
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from .validation import OptionError

_thread_state = threading.local()
_get_cpu_count = cache(joblib.cpu_count)
_blas_lock = threading.RLock()
_blas_limiters: list[Any] = []  # one entry for each active `limit_blas_threads` context


def is_worker_thread() -> bool:
    """Return whether the current thread belongs to a pool of `map_in_threads`."""
    return hasattr(_thread_state, "cancel_event")


def raise_if_cancelled() -> None:
    """Raise `CancelledError` in a worker thread whose pool was closed, as after an interrupt."""
    if is_worker_thread() and _thread_state.cancel_event.is_set():
        raise CancelledError


def get_thread_count() -> int:
    """Return `MIXCOUNT_THREADS`, or the number of cores if it is unset; 1 in a worker thread."""
    if is_worker_thread():
        return 1
    setting = os.environ.get("MIXCOUNT_THREADS", "").strip()
    if not setting:
        return _get_cpu_count()
    if not setting.isdecimal() or int(setting) == 0:
        raise OptionError(f"MIXCOUNT_THREADS must be an integer of 1 or more; got {setting!r}.")
    return int(setting)


@cache
def _get_blas_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # Kernels use SciPy's BLAS, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, so that it oversubscribes no core and its sums are reproducible.

    The limit applies to the process, so the first context sets it and the last one restores it.
    """
    with _blas_lock:
        limiter = _blas_limiters[0] if _blas_limiters else _get_blas_controller().limit(limits=1)
        _blas_limiters.append(limiter)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limiters.pop()
            if not _blas_limiters:
                limiter.restore_original_limits()


def cache_across_pages(function: Callable) -> Callable:
    """Return `function` memoized in the directory that a batch's pages share, if there is one."""
    cache_directory = os.environ.get("MIXCOUNT_RUN_CACHE") or None
    return joblib.Memory(cache_directory, verbose=0).cache(function)


def map_in_threads[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], max_threads: int = 2**30
) -> Generator[Output]:
    """Yield `function(item)` for each of `items`, in order.

    Closing the generator, or an interrupt, cancels the calls that have not started.
    """
    # A single item runs in the calling thread, where it can start a pool itself.
    thread_count = min(get_thread_count(), max_threads, length_hint(items) or max_threads)
    with limit_blas_threads():
        if thread_count == 1:
            for item in items:
                raise_if_cancelled()
                yield function(item)
            return
        cancel_event = threading.Event()
        pool = ThreadPoolExecutor(
            thread_count,
            initializer=setattr,
            initargs=(_thread_state, "cancel_event", cancel_event),
        )
        pending: deque[Future[Output]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(copy_context().run, function, item))
                if len(pending) > 2 * thread_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            cancel_event.set()
            pool.shutdown(wait=False, cancel_futures=True)
