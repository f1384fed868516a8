"""What an application needs beside the fits and the rules: to read a table as a fit does, and to speak as one does.

`regmodel.effects` and `regmodel.scorecards` import nothing else, so a package of your own can do all that they do.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from regmodel.deadline import seconds_left, while_in_time, within
from regmodel.design import codes
from regmodel.design.bins import roundest
from regmodel.design.class_order import sorted_classes
from regmodel.design.codes import NaValues
from regmodel.design.form_names import form_named
from regmodel.design.formula import parse_formula
from regmodel.design.frames import as_frame, has_names, name_index
from regmodel.design.given import Given
from regmodel.design.outcomes import coded_classes
from regmodel.design.rereading import read_columns_like
from regmodel.design.roles import names_in
from regmodel.design.set_aside import table_without
from regmodel.design.vectors import named_or_given, new_weights, read_target
from regmodel.errors import listing, unknown_name
from regmodel.factory.item_reading import read_item_rules
from regmodel.factory.item_rules import ItemRules
from regmodel.factory.rules import as_rules
from regmodel.families.lookup import is_binary
from regmodel.files import StrPath, write_text
from regmodel.inference.adjusting import can_adjust_for
from regmodel.options import takes_options
from regmodel.parallel import one_blas_thread
from regmodel.ranges import Number
from regmodel.report.coefficients import coefficient_rows
from regmodel.report.formatting import bullets, paragraph, table, target_title
from regmodel.report.remarks import absorbed_factors, rows_remark
from regmodel.report.writing import Page, write_table
from regmodel.results.evaluation import actual_values
from regmodel.results.model import Model
from regmodel.results.new_rows import with_fit_names
from regmodel.solving.budget import Budget

__all__ = [
    "Budget",
    "Given",
    "ItemRules",
    "Number",
    "Page",
    "absorbed_factors",
    "as_frame",
    "as_rules",
    "bullets",
    "can_adjust_for",
    "coded_classes",
    "coefficient_rows",
    "events_in",
    "form_named",
    "has_names",
    "is_binary",
    "listing",
    "named_or_given",
    "names_in",
    "new_weights",
    "one_blas_thread",
    "paragraph",
    "parse_formula",
    "read_columns",
    "read_columns_like",
    "read_item_rules",
    "read_target",
    "roundest",
    "rows_remark",
    "seconds_left",
    "sorted_classes",
    "table",
    "takes_options",
    "target_title",
    "unknown_name",
    "while_in_time",
    "with_fit_names",
    "within",
    "without_codes",
    "write_page",
    "write_table",
]


def without_codes(X: pd.DataFrame, y: pd.Series, na_values: NaValues) -> tuple[pd.DataFrame, pd.Series]:
    """X and y with each code for a missing value made missing. y has the target's name."""
    blanks = codes.codes_by_column(na_values, [*X.columns, str(y.name)])
    return codes.frame_without_codes(X, blanks), codes.without_codes(y, blanks.get(str(y.name), ()))


def read_columns(X: Any, asked: Collection[str] = ()) -> pd.DataFrame:
    """The columns that a fit could use, as floats and categories, with NaN for each missing value.

    Parameters
    ----------
    X : DataFrame or array-like
        The table. Its ids, dates and row numbers are left out.
    asked : collection of str, default=()
        Columns that stay even if they look like ids, as those that a rule names do.
    """
    frame = as_frame(X)
    read = table_without({}, frame, {}, None, asked)
    columns: dict[str, Any] = {}
    for name in read.names:
        if name in read.labels:
            own = read.labels[name]
            columns[name] = pd.Categorical.from_codes(own.codes, name_index(own.levels), own.is_ordered)
        elif name not in read.left_out:
            columns[name] = np.where(np.isfinite(read.number(name)), read.number(name), np.nan)
    return pd.DataFrame(columns, index=frame.index)


def events_in(model: Model, y: pd.Series) -> np.ndarray:
    """A target as a model of two classes reads it: 1 for its `classes[1]`, 0 for the other, and NaN if missing."""
    return actual_values(model, y)


def write_page(path: StrPath, title: str, body: str, data: Mapping[str, Any]) -> None:
    """Write one self-contained HTML page, in the style of a fit's report.

    Parameters
    ----------
    path : str or path-like
        The file to write.
    title : str
        The page's title, which the body can read too.
    body : str
        A Jinja template of your own. Users' text belongs in `data`, and never here.
    data : mapping
        The template's variables. Whatever it prints of them stays text.
    """
    from regmodel.report.html import render_body  # only those who ask for a page wait for its libraries

    write_text(path, render_body(title, body, data))
