"""What long work shows on a terminal, in a log and in a notebook."""

import io
import multiprocessing
import queue
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from regmodel import HolisticRegressor, progress
from regmodel.datasets import load_example, make_synthetic
from regmodel.progress import announce, displays, make_way_for_log, quiet, showing_progress, waiting
from regmodel.progress.displays import Log, Stage, display_for

PATIENCE = 60


class Stream(io.StringIO):
    """Lets the work go on until something has been shown."""

    def __init__(self, terminal=False):
        super().__init__()
        self.isatty, self._written = lambda: terminal, threading.Condition()

    def write(self, text):
        with self._written:
            self._written.notify_all()
            return super().write(text)

    def wait_for(self, text):
        with self._written:
            assert self._written.wait_for(lambda: text in self.getvalue(), PATIENCE)


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.delenv("REGMODEL_PROGRESS", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.001)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.001)
    monkeypatch.setattr(displays, "_SHORTEST_SILENCE", 0)


@pytest.fixture
def stderr(monkeypatch):
    def replace(terminal=False):
        monkeypatch.setattr(sys, "stderr", Stream(terminal))
        return sys.stderr

    return replace


def test_quick_work_shows_nothing_and_leaves_no_thread(stderr, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 3600)
    stream, threads = stderr(terminal=True), set(threading.enumerate())
    with showing_progress(), waiting("Compiling", "This takes a while."):
        announce("Proving")
    assert stream.getvalue() == "" and set(threading.enumerate()) <= threads


def test_a_log_gets_plain_lines_and_each_notice_once(stderr, capsys):
    stream = stderr()
    with showing_progress():
        announce("Proving", 1, 3)
        for stage in ("Compiling", "Compiling more"):
            with waiting(stage, "This takes a while."):
                stream.wait_for(f"regmodel: {stage} (")
        stream.wait_for("regmodel: Proving, 1 of 3 done (")
    assert stream.getvalue().count("regmodel: This takes a while.\n") == 1
    assert "\x1b" not in stream.getvalue() and capsys.readouterr().out == ""


def test_a_logs_lines_thin_out_to_one_a_minute(monkeypatch):
    monkeypatch.setattr(displays, "_SHORTEST_SILENCE", 5)
    log = Log(stream := io.StringIO())
    for seconds in range(240):
        log.update(Stage("Proving"), seconds)
    times = [line.split()[-1].strip("()") for line in stream.getvalue().splitlines()]
    assert times == ["0:05", "0:10", "0:20", "0:40", "1:20", "2:20", "3:20"]


def test_a_terminals_bar_is_erased_even_after_an_error(stderr):
    stream = stderr(terminal=True)
    with pytest.raises(KeyboardInterrupt), showing_progress():
        announce("Proving", 1, 3)
        stream.wait_for("Proving, 1 of 3 done")
        raise KeyboardInterrupt
    assert "\x1b[?25h" in stream.getvalue() and stream.getvalue().endswith("\x1b[2K")


def test_a_solvers_log_turns_the_bar_into_lines(stderr):
    stream = stderr(terminal=True)
    progress._on_show.acquire()  # nothing is shown before the work has asked
    with showing_progress():
        make_way_for_log()
        progress._on_show.release()
        stream.wait_for("regmodel: Working")
    assert "\x1b" not in stream.getvalue()


def test_a_notebook_has_one_output_which_is_emptied(stderr, monkeypatch):
    stream, outputs, pages = stderr(), [], queue.Queue()

    def display(bundle, **options):
        outputs.append(bundle)
        return SimpleNamespace(update=lambda bundle, raw: pages.put(bundle["text/html"]))

    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    with showing_progress():
        announce("Sizes < 9", 1, 3)
        while '<progress value="1" max="3"></progress> Sizes &lt; 9' not in pages.get(timeout=PATIENCE):
            pass
    assert len(outputs) == 1 and pages.queue[-1] == "" and stream.getvalue() == ""


def test_a_worker_process_has_no_display(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "name", "LokyProcess-1")
    assert display_for(io.StringIO(), may_redraw=True) is None


def test_threads_take_turns(stderr):
    stream, started, may_end = stderr(), threading.Event(), threading.Event()

    @showing_progress()
    def other():
        announce("Second")
        started.set()
        may_end.wait()

    thread = threading.Thread(target=other, daemon=True)
    with showing_progress():
        announce("First")
        stream.wait_for("First")
        thread.start()
        started.wait()
    stream.wait_for("Second")
    may_end.set()
    thread.join()
    assert stream.getvalue().rindex("First") < stream.getvalue().index("Second")


@pytest.mark.parametrize(("silencer", "monitors"), [(None, 1), ("quiet", 0), ("environment", 0)])
def test_a_fit_is_shown_unless_it_is_silenced(monkeypatch, silencer, monitors):
    shown = []
    monkeypatch.setattr(progress._Monitor, "show", lambda monitor, stream: shown.append(monitor))
    if silencer == "environment":
        monkeypatch.setenv("REGMODEL_PROGRESS", "0")
    with quiet() if silencer == "quiet" else nullcontext():
        HolisticRegressor(prove="none").fit(*load_example())
    assert len(shown) == monitors


def interrupted_at(stage, time):
    X, y, _ = make_synthetic(rows=60, columns=40, rho=0.9, noise_variance=9)
    seen = []

    def press_ctrl_c(name, done, total):
        seen.append(name)
        if name == stage and seen.count(stage) == time:
            raise KeyboardInterrupt

    with progress.watching(press_ctrl_c):
        return HolisticRegressor(prove="all", max_correlation=None).fit(X, y), seen


def test_ctrl_c_between_two_proofs_keeps_the_models():
    fit, seen = interrupted_at("Checking", 3)
    assert "Proving" in seen and "Validating" not in seen
    assert fit.result_.interrupted and fit.models_[0].terms


@pytest.mark.parametrize(("stage", "time"), [("Looking for forms", 1), ("Checking", 2)])
def test_ctrl_c_after_the_first_choice_keeps_that(stage, time):
    fit, seen = interrupted_at(stage, time)
    assert "Proving" not in seen and "Validating" not in seen
    assert fit.result_.interrupted and fit.models_[0].terms


def test_ctrl_c_before_any_model_has_passed_the_checks_is_raised():
    with pytest.raises(KeyboardInterrupt):
        interrupted_at("Checking", 1)
