"""regmodel compile"""

from regmodel.cli.terminal import note
from regmodel.errors import RegmodelError


def compile_kernels() -> None:
    """Compile everything now, so that no later run has to wait."""
    from regmodel.compiling.backlog import backlog
    from regmodel.compiling.cache import IS_AVAILABLE, folders, writable_folder

    if not IS_AVAILABLE:
        raise RegmodelError(
            "Compiled code cannot be kept with this release of numba, or under NUMBA_DISABLE_JIT. "
            "Upgrade regmodel, install an earlier numba, or unset that variable."
        )
    folder = writable_folder()
    if folder is None:
        raise RegmodelError(
            f"Cannot write {' or '.join(map(str, folders()))}, or another user can write there. "
            "Set NUMBA_CACHE_DIR to a folder that only you can write."
        )
    backlog.compile_for(use_every_kernel)
    note(f"The compiled code is in {folder}.")


def use_every_kernel() -> None:
    """Small jobs that between them call each entry point, with each set of types that it is ever given."""
    import numpy as np

    from regmodel import HolisticRegressor, best_subset, best_subsets
    from regmodel.backends import SolveOptions, get_backend
    from regmodel.constraints import Bounds, Group, Include, Linear, MaxVIF, SameSign
    from regmodel.datasets import make_synthetic
    from regmodel.losses.median.starts import good_starts
    from regmodel.solving.start import required_solution
    from regmodel.subset import pose

    X, y, _ = make_synthetic(rows=40, columns=5, rho=0.9, n_true=2, noise_variance=9)
    first, second, third = X.columns[:3]
    HolisticRegressor([Group([first, third])], time_limit=None).fit(X, y)
    rules = [SameSign([first, second]), Bounds({third: (0, None)}), Linear(dict.fromkeys(X, 1), 0, 0)]
    best_subset(X, y, 2, constraints=rules)
    best_subset(X, y, 5, constraints=[SameSign(list(X)), Include(list(X))])
    best_subset(X, y, 3, constraints=[MaxVIF(3)])
    # A whole fit of the least median would take most of a minute in plain Python.
    good_starts(np.column_stack([X[first], np.ones(len(y))]), np.array(y, float), h=21, gamma=0.0, effort=1e-4)
    best_subset(X, y > y.median(), 2, loss="logistic")
    best_subset(*make_synthetic(rows=20, columns=100)[:2], 2, l2=0.1)
    # A cutoff marks a proof as hard, and only such a one prices many drops together.
    logistic, _ = pose(X, y > y.median(), 2, 0.0, (), loss="logistic")
    get_backend("bnb").solve(logistic, required_solution(logistic), SolveOptions(cutoff=1.0))
    best_subsets(X.assign(copy=X[first]), y, 3, gamma=0.01)
