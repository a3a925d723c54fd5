"""Running jobs side by side, each in a new process, on this machine or on a Dask cluster."""

import contextlib
import json
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from multiprocessing import forkserver
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

from ..utils.validation import InputError
from .output_directory import atomically

if TYPE_CHECKING:  # this file loads before anything heavy, so that the server can start meanwhile
    from .jobs import Job

Runner = Callable[[list["Job"]], Iterable["Job"]]
CAN_FORK = sys.platform == "linux"  # elsewhere each page gets a new interpreter

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # or each of a page's threads keeps the memory that it has freed
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "PYTHONSAFEPATH": "1",  # or a file in the working folder could shadow a module
}
_one_at_a_time = Lock()


@contextlib.contextmanager
def _starting() -> Iterator[Any]:
    """The context to start a page in. Any fork server loads what pages need in the background."""
    with _one_at_a_time:
        before = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        os.environ |= _ENVIRONMENT
        try:
            if CAN_FORK:
                multiprocessing.set_forkserver_preload([f"{__package__}.fork_server"])
                forkserver.ensure_running()
            yield multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
        finally:
            for name in _ENVIRONMENT:
                del os.environ[name]
            os.environ |= before


def run_job(job: Job) -> Job:
    """Its outcome is left in its folder."""
    with _starting() as context:
        page = context.Process(target=_run_here, args=[job])
        page.start()
    page.join()
    return job


def _run_here(job: Job) -> None:
    Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    try:
        from .fork_server import execute

        del os.environ["PYTHONSAFEPATH"]  # or a script that the notebook runs would inherit it
        error = execute(job)
    except OSError as failure:
        error = f"Its results cannot be written: {failure.strerror or failure}."
    except Exception as failure:
        error = f"{type(failure).__name__}: {failure}"
    with atomically(job.outcome_file) as partial:
        partial.write_text(json.dumps({"error": error}))
    os._exit(0)  # whatever threads the notebook has left


def _end_with(run: Any) -> None:
    run.join()
    os._exit(1)


@contextlib.contextmanager
def local_runner(workers: int) -> Iterator[Runner]:
    with _starting():
        pool = ThreadPoolExecutor(workers)
    begun: list[Future] = []

    def run(jobs: list[Job]) -> Iterator[Job]:
        begun[:] = [pool.submit(run_job, job) for job in jobs]
        return (done.result() for done in as_completed(begun))

    try:
        yield run
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while running := [own for own in begun if own.running()]:  # one may be about to start
            for page in multiprocessing.active_children():
                page.kill()
            wait(running, timeout=0.05)


@contextlib.contextmanager
def dask_runner(address: str) -> Iterator[Runner]:
    """The scheduler gives a lost worker's job to another."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            '--scheduler needs an extra: in mixcount\'s folder, run pip install ".[dask]"'
        ) from None
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}.") from None

    def run(jobs: list[Job]) -> Iterator[Job]:
        futures = {client.submit(_run_remotely, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(futures, loop=client.loop):
            with contextlib.suppress(distributed.KilledWorker):  # the job shows as failed
                future.result()
            yield futures[future]

    with client:
        yield run


def _run_remotely(job: Job) -> None:
    if not (job.folder.is_dir() and job.notebook.exists()):
        place = job.notebook if job.folder.is_dir() else job.folder.parents[2]
        raise InputError(f"A Dask worker cannot reach {place}, which must be shared.")
    multiprocessing.current_process().daemon = False  # as a nanny's worker may have no children
    run_job(job)
