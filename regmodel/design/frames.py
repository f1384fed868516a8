"""Whatever holds a user's rows, as pandas: arrays, masked arrays, sparse matrices, polars and Arrow."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regmodel.errors import RegmodelError, listing

# Rows times columns: 8 GB as floats.
MAX_CELLS = 1_000_000_000
_PANDAS = (pd.DataFrame, pd.Series)


def as_frame(X: Any) -> pd.DataFrame:
    """X as a DataFrame whose column names are distinct strings. An array's are x0, x1, ..."""
    if type(X) is dict:  # one kind of sparse matrix is a subclass
        raise RegmodelError("X is a dict. Give pd.DataFrame(X) if it holds columns, or pd.DataFrame([X]) for one row.")
    frame = _to_pandas(X)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    elif isinstance(frame, np.ndarray):
        if frame.ndim != 2:
            raise RegmodelError(
                f"X must be a table of rows and columns, and this has {frame.ndim} dimension(s). Reshape your data "
                "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
            )
        columns = list(getattr(X, "columns", array_names(frame.shape[1])))
        frame = pd.DataFrame(frame, columns=columns, dtype=object if frame.dtype == object else None, copy=False)
    given = frame.columns.tolist()
    names = [str(name) for name in given]
    _refuse_repeats(names)
    return frame if names == given else frame.set_axis(name_index(names), axis=1)


def as_series(given: Any, role: str, rows: int, *beside: Any) -> pd.Series:
    """y or the weights, one value for each of `rows`. Its labels must not contradict those of what is `beside` it."""
    values = _to_pandas(given)
    if values.shape not in ((rows,), (rows, 1)):
        size = f"{len(values)} values" if values.ndim == 1 else f"shape {values.shape}"
        raise RegmodelError(f"{role} has {size}, and X has {rows} rows. Give one value a row.")
    if isinstance(values, np.ndarray):
        values = pd.Series(values.ravel(), copy=False)
    elif isinstance(values, pd.DataFrame):
        values = values.iloc[:, 0]
    name, labels = _row_labels(beside, values.index)
    if not isinstance(given, _PANDAS):
        return values.set_axis(labels)
    if not values.index.equals(labels) and set(values.index) == set(labels):
        raise RegmodelError(
            f"{role} and {name} have the same row labels in another order. Pass {role}.loc[{name}.index] to match "
            f"them by label, or {role}.to_numpy() to match them by position."
        )
    return values


def _row_labels(beside: Sequence[Any], otherwise: pd.Index) -> tuple[str, pd.Index]:
    """The name and the row labels of the first of X and y that has any."""
    for name, other in zip(("X", "y"), beside, strict=False):
        if isinstance(other, _PANDAS):
            return name, other.index
    return "X", otherwise


def has_names(X: Any) -> bool:
    """Whether the columns of X have names of their own."""
    return isinstance(X, _PANDAS) or _foreign(X) is not None or hasattr(X, "columns")


def array_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(count))


def name_index(names: Sequence[str]) -> pd.Index:
    try:
        return pd.Index(list(names))
    except UnicodeEncodeError:  # Arrow, in which pandas keeps text if it can, refuses a lone surrogate
        return pd.Index(list(names), dtype=object)


def _refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise RegmodelError(f"More than one column is named {listing(twice)}. Rename or drop the repeats.")


def _to_pandas(given: Any) -> pd.DataFrame | pd.Series | np.ndarray:
    """What has no names becomes an array."""
    if isinstance(given, _PANDAS):
        return _with_pandas_categories(given)
    if isinstance(given, pd.Categorical | pd.CategoricalIndex):
        return pd.Series(given)
    from scipy import sparse  # here, so that reading a file does not wait for it

    if sparse.issparse(given):
        if math.prod(given.shape) > MAX_CELLS:
            raise RegmodelError(
                f"A sparse matrix is made dense, and this has {math.prod(given.shape):,} entries, where the limit is "
                f"{MAX_CELLS:,}. Drop columns, or use fewer rows."
            )
        return given.toarray()
    foreign = _foreign(given)
    if foreign is None:
        return _to_array(given)
    if not hasattr(foreign, "collect_schema"):
        return _from_narwhals(foreign)
    table = foreign.collect() if hasattr(foreign, "collect") else foreign
    return pd.DataFrame({column.name: _from_narwhals(column) for column in table.iter_columns()}, copy=False)


def _with_pandas_categories(given: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    """pandas can hold an Arrow dictionary as it is, and then does not see it as a category."""
    if isinstance(given, pd.Series):
        if not _is_arrow_dictionary(given.dtype):
            return given
        category = _from_arrow_dictionary(given.array.__arrow_array__())
        return pd.Series(category, index=given.index, name=given.name)
    dtypes = given.dtypes.tolist()
    if pd.ArrowDtype not in set(map(type, dtypes)):  # which is quick to tell of 100,000 columns
        return given
    places = [place for place, dtype in enumerate(dtypes) if _is_arrow_dictionary(dtype)]
    frame = given.copy(deep=False) if places else given
    for place in places:
        frame.isetitem(place, _with_pandas_categories(given.iloc[:, place]).array)
    return frame


def _is_arrow_dictionary(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered")


def _to_array(given: Any) -> np.ndarray:
    """A masked entry becomes a missing value."""
    try:
        if isinstance(given, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in given):
            given = np.ma.stack(given)
        values = np.asarray(given)
    except ValueError as error:
        raise RegmodelError("The rows differ in length. Give every row one value a column.") from error
    if values.dtype.kind in "US":
        values = np.asarray(given, dtype=object)  # a list of mixed rows keeps its numbers as numbers
    if values.dtype.names is None and np.ma.is_masked(given):
        return np.where(given.mask, np.nan, values if values.dtype.kind in "iufc" else values.astype(object))
    return values


def _foreign(given: Any) -> Any:
    """A table or a column of polars, Arrow or another library that narwhals knows, wrapped by it; or else None."""
    if isinstance(given, np.ndarray | list | tuple):
        return None
    import narwhals.stable.v2 as nw  # here, so that those who pass pandas or numpy do not wait for it

    arrow = nw.dependencies.get_pyarrow()
    if arrow is not None:
        if isinstance(given, arrow.Table | arrow.RecordBatch):
            _refuse_repeats(given.column_names)
            given = arrow.table(given)
        elif isinstance(given, arrow.Array):
            given = arrow.chunked_array([given])
    wrapped = nw.from_native(given, pass_through=True, allow_series=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def _from_narwhals(column: Any) -> pd.Series:
    """By way of numpy, since polars' own conversion needs pyarrow."""
    import narwhals.stable.v2 as nw

    kind = column.dtype
    name = column.name or None
    if kind.is_decimal() or kind in (nw.Int128, nw.UInt128):
        column = column.cast(nw.Float64)
    elif kind in (nw.Categorical, nw.Enum):
        return pd.Series(_to_category(column), name=name)
    elif kind == nw.Boolean and column.null_count():
        return pd.Series(column.to_list(), dtype="boolean", name=name)
    elif not (kind.is_numeric() or kind in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration)):
        return pd.Series(column.to_list(), dtype=object, name=name)
    return pd.Series(column.to_numpy(), name=name, copy=False)


def _to_category(column: Any) -> pd.Categorical:
    """A column of narwhals with its levels in their own order."""
    import narwhals.stable.v2 as nw

    if column.dtype == nw.Enum:
        return pd.Categorical(column.to_list(), list(column.dtype.categories), ordered=True)
    if column.implementation.is_pyarrow():
        return _from_arrow_dictionary(column.to_native())
    return pd.Categorical(column.to_list())  # the levels of polars' Categorical have no order


def _from_arrow_dictionary(column: Any) -> pd.Categorical:
    """Each chunk has a list of levels of its own. Arrow's own conversion fails if one of those is missing."""
    values: list[Any] = []
    levels: list[Any] = []
    for chunk in column.chunks:
        listed = chunk.dictionary.to_pandas().tolist()
        values += [None if code is None else listed[code] for code in chunk.indices.to_pylist()]
        levels += filter(pd.notna, listed)
    return pd.Categorical(values, list(dict.fromkeys(levels)), ordered=column.type.ordered)
