"""Runs independent tasks here, in other processes, or on a Dask cluster, with the same results in the same order."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from regmodel.compiling.clock import seconds_lost, set_back
from regmodel.crews import ClusterCrew, Crew, ProcessCrew
from regmodel.errors import RegmodelError
from regmodel.plugin_files import PluginFile, plugins_in_use, using_plugins
from regmodel.ranges import require_n_jobs

Result = TypeVar("Result")
# A scheduler that is running answers at once. Its workers may have been started just now, and get longer to join.
_CONNECT_SECONDS = 5
_JOIN_SECONDS = 30
# BLAS's setting belongs to the process, so the last call to end restores what the first one found.
_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On many small matrices, numpy's and scipy's thread pools fight each other and slow a fit severalfold."""
    with _blas_lock:
        _blas_limits.append(_blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


class Workers:
    """Runs tasks on a Dask `client` if there is one, and otherwise in `n_jobs` processes."""

    def __init__(self, n_jobs: int | None = None, client: Any = None) -> None:
        self._n_jobs = n_jobs
        self._client = client

    @property
    def are_elsewhere(self) -> bool:
        """Whether tasks run anywhere but in this process."""
        return self._client is not None or self._processes > 1

    @property
    def _processes(self) -> int:
        if self._n_jobs is None:
            return 1
        from joblib import effective_n_jobs

        return int(effective_n_jobs(self._n_jobs))

    def crew(self, importing: str) -> Crew:
        """These workers, for tasks that depend on the results so far and need that module. It must be closed."""
        return ProcessCrew(self._processes, importing) if self._client is None else ClusterCrew(self._client)

    def run(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """The results, in the order of the tasks."""
        parcels = [parcel_of(task) for task in tasks]
        if self._client is not None:
            # Each task carries its own data, so the scheduler can run it again if its worker dies.
            futures = [self._client.submit(parcel, pure=False) for parcel in parcels]
            return _gather(future.result() for future in futures)
        if self._n_jobs in (None, 1) or len(tasks) < 2:
            return (task() for task in tasks)
        from joblib import Parallel, delayed

        # Copy-on-write, since numba would compile its kernels again for read-only arrays.
        pool = Parallel(self._n_jobs, return_as="generator", mmap_mode="c")
        return _gather(pool(delayed(parcel)() for parcel in parcels))


def parcel_of(task: Callable[[], Result]) -> Callable[[], tuple[Result, float]]:
    """The task as it is sent to a worker."""
    # One object holds both, with the plugins first, so that they are unpickled before the task needs their classes.
    return partial(_run_in_worker, plugins_in_use(), task)


@one_blas_thread()
def _run_in_worker(plugins: Sequence[PluginFile], task: Callable[[], Result]) -> tuple[Result, float]:
    """The task's result, and the seconds that it lost to compiling kernels or to running them as plain Python."""
    before = seconds_lost()
    with using_plugins(plugins):
        return task(), seconds_lost() - before


def _gather(replies: Iterable[tuple[Result, float]]) -> Iterator[Result]:
    """The workers' results.

    Compiling does not count against a time limit, even in a worker. So the clock of this process is set back by what
    the worker lost, but by no more than this process has waited for it.
    """
    began = time.monotonic()
    for result, lost in replies:
        set_back(min(lost, time.monotonic() - began))
        yield result
        began = time.monotonic()


@contextmanager
def workers(n_jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    """Workers for the length of a block: those of a Dask scheduler if one is named, or else `n_jobs` processes."""
    require_n_jobs(n_jobs)
    if scheduler is None:
        yield Workers(n_jobs)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise RegmodelError(
            'A scheduler needs Dask. From a checkout of regmodel, run: pip install ".[dask]"'
        ) from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise RegmodelError(
            f"No Dask scheduler answers at {scheduler!r}: {error}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_JOIN_SECONDS)
        except TimeoutError as error:
            raise RegmodelError(
                f"The scheduler at {scheduler!r} has no workers. Start one with `dask worker`."
            ) from error
        yield Workers(client=client)
