"""Plans the runs, and records each as it ends."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from regmodel.backends.choice import AUTO, get_backend, usable_backends
from regmodel.bench.runs import Instance, Row, Run, read_rows, write_rows
from regmodel.bench.worker import run_apart
from regmodel.constraints.base import require_number
from regmodel.errors import RegmodelError
from regmodel.parallel import workers
from regmodel.progress import announce, showing_progress
from regmodel.subset import pose


def plan_runs(
    instances: Sequence[Instance],
    sizes: Sequence[int],
    backends: Sequence[str],
    time_limit: float,
    gamma: float = 0.0,
    warm_start: bool = True,
    link: str = "auto",
) -> list[Run]:
    """Every instance by size by backend. Bad input is refused here, once, rather than in each run."""
    require_number("--time-limit", time_limit, least=0, most=1e6)
    if link not in ("auto", "bounds", "sos1"):
        raise RegmodelError(f"--link must be auto, bounds or sos1, not {link!r}.")
    if not instances or not sizes:
        raise RegmodelError("There is nothing to run. Give at least one instance, one seed and one size.")
    for size in sizes:
        require_number("Each of --sizes", size, least=0, whole=True)
    for name in set(backends) - {AUTO}:
        get_backend(name)
    for instance in instances:
        pose(instance.X, instance.y, sizes[0], gamma, instance.constraints, missing=instance.missing)
    return [
        Run(instance, Row(instance.name, instance.fingerprint, k, gamma, backend, time_limit, warm_start, link))
        for instance in instances
        for k in dict.fromkeys(sizes)
        for backend in dict.fromkeys(backends or usable_backends())
    ]


@showing_progress()
def run_all(
    runs: Sequence[Run], path: Path, n_jobs: int | None = None, scheduler: str | None = None
) -> tuple[list[Row], list[Row]]:
    """Do the runs that `path` lacks, or that failed. Returns the rows of `runs`, and all the rows in the file."""
    rows = {row.key: row for row in read_rows(path)}
    pending = [run for run in runs if run.row.key not in rows or rows[run.row.key].status == "error"]
    with workers(n_jobs, scheduler) as pool:
        announce("Running", 0, len(pending))
        for done, row in enumerate(pool.run([partial(run_apart, run) for run in pending]), start=1):
            rows[row.key] = row
            write_rows(path, list(rows.values()))
            announce("Running", done, len(pending))
    return [rows[run.row.key] for run in runs], list(rows.values())
