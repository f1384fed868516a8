"""The interface of a rule, and the functions by which a rule checks its arguments and is named in messages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar

import pyomo.core as pyo

from regmodel.design.relations import forms_by_column, levels_by_factor, other_forms
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.model.variables import Variables
from regmodel.ranges import Number

if TYPE_CHECKING:
    from regmodel.model.candidate import Candidate, Violation

# In characters. A message cuts a longer argument short, since a rule can name thousands of terms.
_LONGEST_ARGUMENT = 160


class Constraint:
    """A rule: a frozen dataclass with a `build` that writes linear Pyomo rows, a `check` of a fitted model, or both.

    Keep no state between calls, and define the class at the top of a module so that it pickles.
    `regmodel.testing.check_rule` tests a rule, and docs/write-a-rule.md is the guide.

    Attributes
    ----------
    accepts_padding : bool, default=True
        Whether a term with a coefficient of 0 may help a model to meet the rule.
    covers_forms : bool, default=True
        Whether a column's name also stands for its transforms.
    guides_search : bool, default=True
        Whether a fit asks `check` throughout its search, and not only of its leading models.
    judges_any_term : bool, default=False
        Whether `check` is right for terms of any name, such as a spline or a product that the fit finds by itself.
        If not, the fit looks for none.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import pyomo.environ as pyo
    >>> from regmodel.constraints import Constraint
    >>> @dataclass(frozen=True)
    ... class NotBoth(Constraint):
    ...     first: str
    ...     second: str
    ...
    ...     def build(self, block, v):
    ...         block.either = pyo.Constraint(expr=v.z(self.first) + v.z(self.second) <= 1)
    """

    accepts_padding: ClassVar[bool] = True
    covers_forms: ClassVar[bool] = True
    guides_search: ClassVar[bool] = True
    judges_any_term: ClassVar[bool] = False

    def build(self, block: pyo.Block, v: Variables) -> Any:
        """Write the rule's rows, and any variables of its own, into the fresh `block`.

        Parameters
        ----------
        block : pyomo.Block
            Each row must be linear, and sit on this block under a name of its own. Do not return rows.
        v : Variables
            The model's variables by name. Rows in `v.z` alone are the fastest, and suit every backend.
        """

    def check(self, candidate: "Candidate") -> "Violation | None":
        """Say whether a fitted model passes. It may be asked thousands of times, so keep it quick.

        Parameters
        ----------
        candidate : Candidate
            The model, with its terms, coefficients and residuals.

        Returns
        -------
        Violation or None
            Why the model fails, or None if it passes.
        """
        return None

    def tied_terms(self) -> Sequence[str]:
        """The terms that the rule makes one group. By default there are none.

        The terms of a group may correlate with one another beyond the usual limit, and are tested jointly.
        """
        return ()

    def directions(self) -> Mapping[str, int]:
        """The columns whose effect the rule makes rise, as 1, or fall, as -1. By default there are none.

        A fit finds their bins and merged levels in that order, and lets them act through no product or guess.
        """
        return {}

    def explain_conflict(self, design: Design, terms: Sequence[str]) -> str:
        """A sentence for an InfeasibleError, on this rule's part in a conflict. By default there is none.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        terms : sequence of str
            The terms that the conflict is about.
        """
        return ""


def defines(rule: object, method: str) -> bool:
    """Whether a rule has a `build`, or a `check`, of its own."""
    found = getattr(rule, method, None)
    return callable(found) and getattr(found, "__func__", None) is not getattr(Constraint, method)


def is_own_build(rule: object) -> bool:
    """Whether a rule's rows come from a user's or a plugin's code, of which nothing is known."""
    return defines(rule, "build") and not rule.build.__module__.startswith("regmodel.")  # type: ignore[attr-defined]


def describe(rule: object) -> str:
    """A rule as one would type it, such as "Include(['age'])", for messages."""
    arguments: list[str] = []
    for field in fields(rule) if is_dataclass(rule) else ():
        value = getattr(rule, field.name)
        if not field.repr or _is_unset(field, value):
            continue
        text = _clip(repr(list(value) if isinstance(value, tuple) else value))
        is_positional = field.default is MISSING or not arguments
        arguments.append(text if is_positional else f"{field.name}={text}")
    return f"{type(rule).__name__}({', '.join(arguments)})"


def _is_unset(field: Field, value: Any) -> bool:
    """Whether a flag, a list or an optional value is at its default. A number, such as a limit, is always shown."""
    return field.default is not MISSING and isinstance(value, bool | tuple | None) and value == field.default


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_ARGUMENT else text[: _LONGEST_ARGUMENT - 3] + "..."


def merged_groups(rules: Iterable[Constraint], design: Design) -> tuple[tuple[str, ...], ...]:
    """All the groups of terms: those that the rules tie together, and those that belong together by their making.

    Groups that overlap are joined. The terms of each are in the design's order.
    """
    tied = [_tied_by(rule, design) for rule in rules]
    tied += _forms_that_enter_together(design)
    tied += [{factor, *levels} for factor, levels in levels_by_factor(design.terms).items()]
    groups: list[set[str]] = []
    for members in filter(None, tied):
        overlapping = [group for group in groups if group & members]
        groups = [group for group in groups if not group & members]
        groups.append(members.union(*overlapping))
    position = design.sample.term_position
    return tuple(tuple(sorted(group, key=position.__getitem__)) for group in groups)


def _tied_by(rule: Constraint, design: Design) -> set[str]:
    """The design's terms that a rule ties together, with their transforms if the rule covers those."""
    # A rule need not subclass Constraint, so it may lack the optional members.
    named = rule.tied_terms() if hasattr(rule, "tied_terms") else ()
    members = {design.sample.own_name(name) for name in named} & design.sample.term_position.keys()
    if not members or not getattr(rule, "covers_forms", True):
        return members
    forms = other_forms(design.terms)
    return members | {form.name for name in members for form in forms.get(name, ())}


def _forms_that_enter_together(design: Design) -> list[set[str]]:
    """The forms of each column of which a model may hold two. They are as alike as the dummies of a factor."""
    companions = design.sample.companions
    if not companions:
        return []
    return [set(names) for names in forms_by_column(design.terms).values() if companions.intersection(names)]


def freeze_names(rule: object, field: str) -> None:
    """Store a field of a frozen dataclass as a tuple of distinct names. A single name may be given without a list."""
    given = getattr(rule, field)
    is_collection = isinstance(given, Iterable) and not isinstance(given, str)
    names = list(given) if is_collection else [given]
    if not all(isinstance(name, str) for name in names):
        raise RegmodelError(
            f"{type(rule).__name__} takes names as {field}, not {given!r}. An array's columns are 'x0', 'x1', ..."
        )
    if isinstance(given, set):
        names.sort()  # the order of a set differs from one run to the next
    object.__setattr__(rule, field, tuple(dict.fromkeys(names)))


def own_names(names: Sequence[str], design: Design) -> list[str]:
    """The names that the design has for these terms, without those that it left out. An unknown one is an error."""
    return [design.term(name).name for name in names if name not in design.left_out]


def require_number(title: str, value: Any, least: float = -inf, most: float = inf, whole: bool = False) -> None:
    """Raise a RegmodelError that names `title` unless the value is a number in the range."""
    Number(least, most, whole).require(title, value)
