"""The decorators that make a kernel.

Python calls an `entry` or an `allocating_entry`, which runs as machine code or as plain Python: see `Entry`. The other
kinds are called by kernels only.
"""

from collections.abc import Callable
from typing import Any

import numba

from regmodel.compiling.entries import entry_point

# numba's own annotations leave out some of the options below.
njit: Callable[..., Any] = numba.njit

# Infinity marks "no limit", so the fast-math flags that assume finite numbers stay off.
_SHARED = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {"no_cpython_wrapper": True, **_SHARED}

# Reference counts on the work arrays would cost more than a node's arithmetic, so the hot path has none.
# The price is that an `entry`, a `step` or an `inlined` function cannot allocate.
entry = entry_point(_nrt=False, **_SHARED)
step = njit(_nrt=False, forceinline=False, **_INTERNAL)
inlined = njit(_nrt=False, forceinline=True, **_INTERNAL)
# Each level of calls compiles all the code under it again, so functions above a large one are merged into their caller.
merged = njit(inline="always", _nrt=False, **_INTERNAL)
# An entry point that allocates, and that kernels may call too.
allocating_entry = entry_point(_nrt=True, **_SHARED)
allocating = njit(_nrt=True, forceinline=False, **_INTERNAL)
