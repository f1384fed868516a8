"""The column whose effect is wanted, as numbers."""

from typing import Any, NamedTuple

import pandas as pd

from regmodel import RegmodelError
from regmodel.kit import listing, unknown_name

# Each level takes a fit of its own.
_MOST_LEVELS = 20
_NAMES_OF_NO_TREATMENT = ("control", "placebo", "sham", "untreated", "unexposed", "none", "no", "false")


class Treatment(NamedTuple):
    """`values` has the column itself, or a dummy for each level but the `reference`. A row that lacks it has NaN."""

    name: str
    values: pd.DataFrame
    reference: str | None

    @classmethod
    def of(cls, column: pd.Series, reference: Any) -> "Treatment":
        """`column` holds floats or a category."""
        name = str(column.name)
        if column.nunique() < 2:
            raise RegmodelError(f"The treatment {name!r} never varies, so it has no effect to show. Give other rows.")
        if not isinstance(column.dtype, pd.CategoricalDtype):
            if reference is not None:
                raise RegmodelError(
                    f"{name!r} holds numbers, so it has no reference level. To compare its values as levels, give it "
                    "the category dtype (--categorical)."
                )
            return cls(name, column.to_frame(), "0" if column.dropna().isin([0, 1]).all() else None)
        column = column.cat.remove_unused_categories()
        levels = column.cat.categories.tolist()
        if len(levels) > _MOST_LEVELS:
            raise RegmodelError(
                f"The treatment {name!r} has {len(levels):,} levels. Merge them into at most {_MOST_LEVELS}."
            )
        reference = _reference(column) if reference is None else str(reference)
        if reference not in levels:
            raise unknown_name(f"level of {name!r}", reference, levels)
        dummies = {f"{name}[{level}]": 1.0 * (column == level) for level in levels if level != reference}
        return cls(name, pd.DataFrame(dummies).where(column.notna(), axis=0), reference)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.values.columns)

    def determined_by(self, names: list[str], how: str) -> RegmodelError:
        return RegmodelError(
            f"The treatment {self.name!r} is determined by {listing(names) or 'the controls'}: {how}. So no rows "
            "differ in the treatment alone, and its effect cannot be told from theirs. If such a column is a copy or "
            "a result of the treatment, keep it out with Exclude (--exclude). For a difference in differences, absorb "
            "the unit and the time (--absorb)."
        )


def _reference(column: pd.Series) -> str:
    """The level that is named as no treatment; or the first of two, or of a scale; or else the most frequent."""
    levels = column.cat.categories.tolist()
    named = (level for word in _NAMES_OF_NO_TREATMENT for level in levels if level.lower() == word)
    otherwise = levels[0] if len(levels) == 2 or column.cat.ordered else column.value_counts(sort=False).idxmax()
    return str(next(named, otherwise))
