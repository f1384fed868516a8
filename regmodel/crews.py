"""Workers that take tasks one by one and reply in any order, so that a task can use what earlier ones found.

`Workers.run` fails as a whole. Here the loss of a worker is one task's reply, and the others go on.
"""

import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any

#: The reply of a task whose worker died.
LOST = object()
# A wait is cut into pieces of so many seconds, between which Ctrl-C is felt and a cluster is asked for its workers.
_POLL_SECONDS = 0.5
# A cluster that has had no worker for so many seconds is not waited for.
_DESERTED_SECONDS = 30
# A result that has not arrived after so many seconds has died with its worker.
_FETCH_SECONDS = 60
# In a worker's process: whether a task is running, and whether Ctrl-C has come.
_is_busy = _is_interrupted = False


class Crew(ABC):
    """`count` is how many tasks run at once, and `running` has the name of each that has not replied."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.running: dict[Any, Any] = {}
        self._done: SimpleQueue[Any] = SimpleQueue()

    def submit(self, name: Any, task: Callable[[], Any]) -> None:
        future = self._submit(task)
        self.running[future] = name
        future.add_done_callback(self._done.put)

    def reply(self, seconds: float) -> tuple[Any, Any] | None:
        """The name of the next task to end, and its result or LOST. None if none ends within the seconds."""
        until = time.monotonic() + seconds
        while self.running:
            with suppress(Empty):
                future = self._done.get(timeout=min(max(until - time.monotonic(), 0), _POLL_SECONDS))
                if future in self.running:
                    return self.running.pop(future), self._result(future)
            if self._is_deserted():
                return self.running.popitem()[1], LOST
            if time.monotonic() >= until:
                break
        return None

    @abstractmethod
    def _submit(self, task: Callable[[], Any]) -> Any:
        """A future of the task's result."""

    @abstractmethod
    def _result(self, future: Any) -> Any: ...

    def _is_deserted(self) -> bool:
        return False

    @abstractmethod
    def interrupt(self) -> None:
        """Pass Ctrl-C on to the running tasks where that can be done, so that they reply with what they have."""

    @abstractmethod
    def close(self) -> None:
        """Give up the tasks that still run."""


class ProcessCrew(Crew):
    """Processes on this machine. They start at once, so as to import `module` while the first tasks are made."""

    def __init__(self, count: int, module: str) -> None:
        from joblib.externals.loky.backend import get_context

        super().__init__(count)
        # Every worker watches this pipe, and takes its closing for Ctrl-C. It also closes if this process dies.
        self._watched, self._held = get_context().Pipe(duplex=False)
        self._module = module
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(self.count, initializer=_prepare_worker, initargs=(self._watched, self._module))
        pool.submit(int)  # the first task starts the processes
        return pool

    def _submit(self, task: Callable[[], Any]) -> Any:
        try:
            return self._pool.submit(_interruptibly, task)
        except BrokenExecutor:  # one death ends all the processes
            self._pool = self._new_pool()
            return self._pool.submit(_interruptibly, task)

    def _result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except (BrokenExecutor, KeyboardInterrupt):
            return LOST

    def interrupt(self) -> None:
        self._held.close()

    def close(self) -> None:
        # Idle workers leave in their own time. One that is killed cannot clean up after itself.
        self._pool.shutdown(wait=bool(self.running), kill_workers=bool(self.running))
        self._held.close()


def _prepare_worker(watched: Any, module: str) -> None:
    def stop_the_task(*_: Any) -> None:
        global _is_interrupted
        is_first, _is_interrupted = not _is_interrupted, True  # the terminal's signal and the pipe's are one Ctrl-C
        if is_first and _is_busy:
            raise KeyboardInterrupt

    def watch() -> None:
        with suppress(EOFError, OSError):
            watched.recv()
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, stop_the_task)
    threading.Thread(target=watch, daemon=True).start()
    import_module(module)


def _interruptibly(task: Callable[[], Any]) -> Any:
    global _is_busy
    _is_busy = True
    try:
        if _is_interrupted:
            raise KeyboardInterrupt
        return task()
    finally:
        _is_busy = False


class ClusterCrew(Crew):
    """A Dask cluster. Its scheduler hands a dead worker's task to another, and gives up after a few deaths."""

    def __init__(self, client: Any) -> None:
        super().__init__(max(sum(client.nthreads().values()), 1))
        self._client = client
        self._last_manned = time.monotonic()

    def _submit(self, task: Callable[[], Any]) -> Any:
        try:
            return self._client.submit(task, pure=False)
        except RuntimeError as error:  # the scheduler is gone
            future: Future[Any] = Future()
            future.set_exception(CancelledError(error))
            return future

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result(timeout=_FETCH_SECONDS)
        except (KilledWorker, CancelledError, TimeoutError):
            return LOST

    def _is_deserted(self) -> bool:
        with suppress(OSError, RuntimeError):
            if self._client.nthreads():
                self._last_manned = time.monotonic()
        return time.monotonic() - self._last_manned > _DESERTED_SECONDS

    def interrupt(self) -> None:
        """Dask cannot stop a task that has begun."""

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            self._client.cancel(list(self.running))
