"""What a fit is offered: the columns of a table, or else the terms of a formula."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

# All of a formula before the first ~ that is outside quotes.
_LEFT_SIDE = re.compile(r"""(?:`[^`]*`|"[^"]*"|'[^']*'|[^~])*""")


class Offer(NamedTuple):
    """A formula may only name columns that X has. So one that is no longer offered stays there, and is `excluded`."""

    X: pd.DataFrame
    formula: str | None
    excluded: tuple[str, ...] = ()

    def without(self, names: Iterable[str]) -> "Offer":
        names = [name for name in names if name in self.X.columns]
        if self.formula is None and len(set(names)) < self.X.shape[1]:  # a fit takes no table without columns
            return self._replace(X=self.X.drop(columns=names))
        return self._replace(excluded=(*self.excluded, *names))

    def beside(self, columns: pd.DataFrame) -> "Offer":
        X = pd.concat([self.X.drop(columns=columns.columns, errors="ignore"), columns], axis=1)
        formula = self.formula and self.formula + "".join(f" + `{name}`" for name in columns.columns)
        return Offer(X, formula, tuple(name for name in self.excluded if name not in columns.columns))

    def for_another_target(self) -> "Offer":
        return self._replace(formula=self.formula and _LEFT_SIDE.sub("", self.formula, count=1))

    def emptied(self, needed: Iterable[str]) -> "Offer":
        """With no predictor. X keeps the `needed` columns, such as the groups."""
        if self.formula is None:
            return Offer(self.X[list(dict.fromkeys(needed))], None)
        return Offer(self.X, _LEFT_SIDE.findall(self.formula)[0] + "~ 1")
