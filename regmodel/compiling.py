"""How the kernels are compiled.

numba caches an entry point with all that it calls, but watches only the entry point's own file. After editing
a kernel that another file calls, run `make clean`.
"""

from collections.abc import Callable
from typing import Any

import numba

# numba's own annotations leave out some of the options below.
njit: Callable[..., Any] = numba.njit

# Infinity marks "no limit", so the fast-math flags that assume finite numbers stay off.
_ARITHMETIC = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_ARITHMETIC}

# Reference counts on the work arrays would cost more than a node's arithmetic, so the hot path has none.
# The price is that an `entry`, a `step` or an `inlined` function cannot allocate.
entry = njit(cache=True, no_cfunc_wrapper=True, _nrt=False, **_ARITHMETIC)
step = njit(_nrt=False, forceinline=False, **_INTERNAL)
inlined = njit(_nrt=False, forceinline=True, **_INTERNAL)
# Each level of calls compiles all the code under it again, so functions above a large one are merged into their caller.
merged = njit(inline="always", _nrt=False, **_INTERNAL)
# An entry point that allocates, and that kernels may call too.
allocating_entry = njit(cache=True, no_cfunc_wrapper=True, _nrt=True, **_ARITHMETIC)
allocating = njit(_nrt=True, forceinline=False, **_INTERNAL)
