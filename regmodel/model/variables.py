"""What a rule sees of the model."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyomo.core as pyo

from regmodel.design.relations import levels_by_factor
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError, listing


class Variables:
    """The model's Pyomo variables by name, as `Constraint.build` gets them.

    A column that was left out, such as a constant one, keeps its name, and its variables are 0.

    Attributes
    ----------
    groups : tuple of tuple of str
        The sets of terms that some rule ties together.
    """

    def __init__(self, model: pyo.Block, design: Design, groups: tuple[tuple[str, ...], ...] = ()) -> None:
        self._design = design
        self._terms = tuple(name for name in design.sample.term_names if name not in design.sample.calendar)
        self.groups = groups
        self._model = model
        self.design_was_read = False
        self.terms_were_read = False
        # The variables by kind and name. Each is made on first use, since most rules touch few of the terms.
        self.made: dict[str, dict[str, Any]] = {"z": {}, "coef": {}, "positive": {}, "negative": {}}

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of all candidate terms. A trend and a season that the fit has forced in are not among them."""
        self.terms_were_read = True
        return self._terms

    @property
    def design(self) -> Design:
        """The rows being fitted: their `terms`, `columns`, `n`, `mean`, `gram` (correlations) and `correlation(a, b)`.

        A rule that reads this is built again in each fold, on that fold's rows.
        """
        self.design_was_read = True
        return self._design.centred

    def z(self, name: str) -> Any:
        """A term's binary: 1 if the term is in the model."""
        name = self.own_name(name)
        if name not in self.made["z"] and name not in self._design.left_out:
            self._design.term(name)  # raises for an unknown name
        return self._variable("z", name, pyo.Binary)

    def coef(self, name: str) -> Any:
        """A column's coefficient, in the data's own units. It is 0 while its term is out."""
        return self._column_variable("coef", name, pyo.Reals)

    def positive(self, name: str) -> Any:
        """A binary that must be 1 for the column's coefficient to be above 0."""
        return self._column_variable("positive", name, pyo.Binary)

    def negative(self, name: str) -> Any:
        """A binary that must be 1 for the column's coefficient to be below 0. positive + negative <= z."""
        return self._column_variable("negative", name, pyo.Binary)

    def own_name(self, name: str) -> str:
        """A term's name as it is in `terms`. For example, "log(x)" gives "log(x + 1)" if x had to be shifted."""
        return self._design.sample.own_name(name)

    def term_of(self, column: str) -> str:
        """The term that a column belongs to."""
        sample = self._design.sample
        column = self.own_name(column)
        if column in sample.column_position:
            return sample.term_names[self._design.column_term[sample.column_position[column]]]
        if column in self._design.left_out:
            return column
        if column in sample.term_position:
            raise RegmodelError(
                f"{column!r} has several coefficients. Name one of {listing(self._design.term(column).columns)}."
            )
        raise sample.unknown("column", column, sample.columns)

    def columns(self, names: Iterable[str]) -> list[str]:
        """The columns of the named terms. A column's own name stands for itself, and a factor's for all its dummies."""
        columns: list[str] = []
        for name in map(self.own_name, names):
            columns += self._separate_levels.get(name, ())
            if name in self._design.sample.term_position:
                columns += self._design.term(name).columns
            else:
                columns.append(name)
        return columns

    @cached_property
    def _separate_levels(self) -> dict[str, list[str]]:
        """For each factor, those of its levels that are terms of their own."""
        return levels_by_factor(self._design.terms)

    def usable(self, names: Iterable[str]) -> list[str]:
        """The names without those that were left out of the design."""
        return [name for name in names if name not in self._design.left_out]

    def _column_variable(self, kind: str, column: str, domain: Any) -> Any:
        self.term_of(column)  # raises for an unknown name
        return self._variable(kind, self.own_name(column), domain)

    def _variable(self, kind: str, name: str, domain: Any) -> Any:
        """The variable of that kind and name. All those of a kind are entries of one indexed Pyomo variable."""
        made = self.made[kind]
        if name not in made:
            if not made:
                self._model.add_component(kind, pyo.Var(pyo.Any, dense=False, within=domain))
            made[name] = self._model.component(kind)[name]
        return made[name]
