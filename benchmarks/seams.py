"""What a check costs, and what bound a ridge term gives where columns outnumber rows."""

import numpy as np

from benchmarks.data import read
from benchmarks.harness import Targets, print_header, print_row, timed
from regmodel import best_subset
from regmodel.constraints import MaxVIF
from regmodel.datasets import make_synthetic

REPEATS, TIME_LIMIT = 15, 10


def checks(targets: Targets) -> None:
    X, y = read("diabetes_x2")
    usual = best_subset(X, y, 6)
    largest = np.diag(np.linalg.inv(X[list(usual.terms)].corr())).max()
    print_header("Rule", "Seconds", "With no rule", "Ratio", "RSS over the usual best's", "Status")
    for limit in (1.45, 1.3, 1.2, 1.1):
        runs = [(timed(best_subset, X, y, 6, 0, [MaxVIF(limit)]), timed(best_subset, X, y, 6)) for _ in range(REPEATS)]
        (ruled, free), model = np.median([(ours[0], plain[0]) for ours, plain in runs], axis=0), runs[0][0][1]
        figures = f"{ruled:.3f}", f"{free:.4f}", f"{ruled / free:.1f}", f"{model.rss / usual.rss:.3f}", model.status
        print_row(f"`MaxVIF({limit})`", *figures)
        targets.at_least(
            f"MaxVIF({limit}) bans the usual best and is proven", limit < largest and model.status == "optimal", 1
        )
        targets.at_most(f"MaxVIF({limit})", ruled / free, 10)


def ridge(targets: Targets) -> None:
    X, y, _ = make_synthetic("T2")
    print_header("`l2`", "bnb", "highs")
    for l2 in (0, 0.01, 0.1, 1):
        cells = []
        for backend in ("bnb", "highs"):
            seconds, model = timed(best_subset, X, y, 10, backend=backend, time_limit=TIME_LIMIT, l2=l2)
            gap = f"a gap of {model.gap:.1%}" if model.bound else "no bound"
            cells.append(f"proven in {seconds:.2f} s" if model.status == "optimal" else gap)
            targets.at_least(f"a bound at l2 = {l2} on {backend}", bool(model.bound), l2 > 0)
        print_row(l2, *cells)


if __name__ == "__main__":
    Targets().run([checks, ridge])
