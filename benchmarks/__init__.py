"""Measurements against peers and targets. Run each from the project's root, as `python -m benchmarks.NAME`."""

import os

# Set before numpy loads its BLAS: every figure is for one thread.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
