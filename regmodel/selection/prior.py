"""What a model costs before the target is seen, in units of evidence: the log of the prior odds against it."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import gammaln

from regmodel.design.bins import Bins
from regmodel.design.curves import Curve
from regmodel.design.merged import Merged
from regmodel.design.relations import forms_by_column
from regmodel.design.scaling import Design
from regmodel.design.terms import Numeric, Product, Term
from regmodel.numerics.term_constraints import FREE

#: The log of the prior odds that a column enters as it was typed, against any one form of it.
PRICE_OF_A_FORM = 1.0
#: The Bayes factor has one prior scale for all columns, and so would ask as much of each level of a factor as of the
#: strongest term. This is what AIC asks of a column.
PRICE_OF_A_LEVEL = 1.0
# Where factors could be merged, a model has only so many levels at that price. A few are easy to read as they are.
_FEW_LEVELS = 6


class Prior:
    """A model pays ln C(P, t) for t of the P candidates that the rules leave free (Scott and Berger 2010).

    A candidate is a column in all its forms, or a group. So offering forms makes no column dearer. A form then pays a
    small price, and any search for its shape. The q products that a fit has found pay ln C(pairs of the t, q).
    """

    def __init__(
        self, design: Design, groups: Sequence[Sequence[str]], state: np.ndarray, mergeable: Collection[str]
    ) -> None:
        """`state` says which terms the rules leave free. The `mergeable` factors need not keep each level apart."""
        terms, found = design.terms, design.sample.found
        self._is_found_product = np.zeros(len(terms), bool)
        self._prices = np.zeros(len(terms))
        self._own_columns = np.ones(len(terms), int)
        self._mergeable_levels = np.zeros(len(terms), int)
        special = [(place, term) for place, term in enumerate(terms) if type(term) is not Numeric]
        families = forms_by_column(terms) if special else {}
        for place, term in special:
            if term.name in found and isinstance(term, Product):
                self._is_found_product[place] = True
                self._prices[place] = PRICE_OF_A_FORM
            else:
                is_one_of_several = any(leaf.family in families for leaf in term.leaves())
                self._prices[place] = price_of_forms(term, is_one_of_several) + found.get(term.name, 0.0)
                self._own_columns[place] = own_columns(term)
                self._mergeable_levels[place] = term.width - 1 if term.name in mergeable else 0
        # Each term gets the position of the first term of its candidate.
        candidate = np.arange(len(terms))
        for names in (*groups, *families.values()):
            members = candidate[design.mask_of(names)]
            candidate[(candidate[:, None] == members).any(axis=1)] = members.min()
        self._order = np.argsort(candidate, kind="stable")
        self._starts = candidate[self._order].searchsorted(np.flatnonzero(candidate == np.arange(len(terms))))
        self._is_free = self._by_candidate(((state == FREE) & ~self._is_found_product)[None])[0]
        #: P. It counts the columns outside a working set too.
        self.candidates = int(self._is_free.sum()) + design.sample.waiting

    def count(self, selections: np.ndarray) -> np.ndarray:
        """t, for each selection."""
        return np.asarray((self._by_candidate(selections) & self._is_free).sum(axis=1))

    def price(self, selections: np.ndarray) -> np.ndarray:
        chosen = self.count(selections)
        price = log_choose(self.candidates, chosen) + selections @ self._prices
        if self._is_found_product.any():
            products = selections[:, self._is_found_product].sum(axis=1)
            price += log_choose(np.maximum(chosen * (chosen - 1) / 2, products), products)
        return np.asarray(price)

    def own_columns(self, selections: np.ndarray) -> np.ndarray:
        """How many of each selection's columns pay the whole price of a column."""
        own = self._by_candidate(selections * self._own_columns).sum(axis=1)
        return np.asarray(own + np.maximum(selections @ self._mergeable_levels - _FEW_LEVELS, 0))

    def _by_candidate(self, by_term: np.ndarray) -> np.ndarray:
        """In each line, the greatest value among each candidate's terms."""
        if len(self._starts) == by_term.shape[1]:
            return by_term
        return np.maximum.reduceat(by_term[:, self._order], self._starts, axis=1)


def price_of_forms(term: Term, is_one_of_several: bool = True) -> float:
    """A transform that a formula gives in its column's place is no choice, and so costs nothing. Nor are bins."""
    leaves = (leaf for leaf in term.leaves() if not isinstance(leaf, Bins))
    forms = (isinstance(leaf, Curve) or (is_one_of_several and not leaf.is_plain) for leaf in leaves)
    return PRICE_OF_A_FORM * sum(forms)


def own_columns(term: Term) -> int:
    """Those of a term's columns that were chosen for their own sake: a curve's first two, and each group or bin."""
    if isinstance(term, Merged | Bins):
        return term.width
    return int(min(2 ** sum(isinstance(leaf, Curve) for leaf in term.leaves()), term.width))


def log_choose(total: np.ndarray | float, chosen: np.ndarray | float) -> np.ndarray:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
