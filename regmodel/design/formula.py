"""Formulas, as in R and statsmodels. formulaic parses them, and nothing in one is ever run as code."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from regmodel.design.missing import indicator_name
from regmodel.errors import RegmodelError, listing, unknown_name

# The highest degree of poly(). Higher powers are too collinear to fit.
MOST_DEGREE = 5
# The most columns in one product, each subset of which may be a parent.
MOST_FACTORS = 4
# The most products in a formula, which is as many columns as a fit takes.
MOST_TERMS = 10_000
_COVERED = (
    "A formula takes +, -, :, *, the dot, - 1, log(x), sqrt(x), poly(x, 2), spline(x), bins(x), missing(x) and "
    "C(x, ref='a')."
)
_TEXT = r"""(?:"[^"]*"|'[^']*')"""
_NAME = rf"`[^`]*`|Q\(\s*{_TEXT}\s*\)|[^\W\d][\w.]*"
_CALL = re.compile(rf"(?P<function>\w+)\(\s*(?P<name>{_NAME})\s*(?P<rest>.*?)\s*\)", re.DOTALL)
# What may follow each function's column.
_ARGUMENTS = {
    **dict.fromkeys(("log", "sqrt", "bins", "missing"), "()"),
    "spline": r"(?:,\s*(?:(3)|5))?",
    "poly": rf",\s*(?:degree\s*=\s*)?([1-{MOST_DEGREE}])",
    "C": rf"(?:,\s*ref\s*=\s*({_TEXT}|-?[\d.]+|True|False))?",
}


class Form(NamedTuple):
    """A function of one column, or the column itself. `argument` is a degree, a count of knots or a level."""

    source: str
    function: str = ""
    argument: str = ""


# The factors of a product.
Factors = tuple[Form, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `categorical` gives the reference level, or "", of each column in a C().

    `named` holds the columns and the indicators of missing values that it spells out, so not the dot's columns.
    `with_indicator` holds the columns whose missing() it mentions, whether to add it or to take it away.
    The `binned` columns are among the `terms` as they stand, since a fit finds their bins later.
    """

    target: Form | None
    terms: tuple[Factors, ...]
    has_intercept: bool
    categorical: dict[str, str]
    named: frozenset[str]
    with_indicator: frozenset[str]
    binned: frozenset[str]

    @property
    def sources(self) -> set[str]:
        return {form.source for term in self.terms for form in term}


def parse_formula(text: Any, columns: list[str] | None = None) -> Formula:
    """Without `columns`, names are not checked, and the dot stands for none."""
    tree = _syntax_tree(text)
    *left, right = tree.args
    target = _target(left[0]) if left else None
    own = {target.source} if target else set()
    expander = _Expander([name for name in columns or () if name not in own])
    try:
        terms = expander.expand(right)
    except RecursionError:
        raise RegmodelError("The formula is nested too deeply. Write it as a sum of small products.") from None
    named = {form.source for form in expander.mentioned}
    if columns is not None:
        unknown = named - own - set(columns)
        if unknown:
            raise unknown_name("column", min(unknown), columns)
    categorical = _categorical([form for term in terms.values() for form in term])
    plain = _keyed(*(_as_typed(term) for term in terms.values()))
    with_indicator = frozenset(form.source for form in expander.mentioned if form.function == "missing")
    named.update(map(indicator_name, with_indicator))
    binned = _binned(list(terms.values()))
    formula = Formula(
        target, tuple(plain.values()), expander.has_intercept, categorical, frozenset(named), with_indicator, binned
    )
    for term in formula.terms:
        _refuse_two_forms(term)
    if own & formula.sources:
        raise RegmodelError(f"{listing(own)} is on both sides of the formula. Take it off the right side.")
    return formula


def _refuse_two_forms(term: Factors) -> None:
    sources = list(dict.fromkeys(form.source for form in term))
    if len(sources) < len(term):
        raise RegmodelError(
            f"The formula multiplies two forms of one column, among {listing(sources)}. Use poly() or spline() instead."
        )


def _syntax_tree(text: Any) -> Any:
    # Imported here, so that only those who write a formula wait for it.
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultOperatorResolver
    from formulaic.parser.algos import tokenize, tokens_to_ast

    try:
        tree = tokens_to_ast(tokenize(text), DefaultOperatorResolver()) if isinstance(text, str) else None
    except FormulaicError as error:
        reason = str(error).splitlines()[0].replace("insuffient", "too few")
        raise RegmodelError(
            f"The formula cannot be read: {reason} Put a name with spaces or signs in backticks. {_COVERED}"
        ) from error
    if _operator(tree) != "~":
        raise RegmodelError(f"A formula is text with a ~, such as 'price ~ area + age', not {text!r}.")
    return tree


def _operator(node: Any) -> str | None:
    """The symbol of a node of the syntax tree, or None for a leaf."""
    return node.operator.symbol if hasattr(node, "operator") else None


def _target(node: Any) -> Form:
    form = None if _operator(node) or node.kind.value == "value" else _form(node)
    if form is None or form.function not in ("", "log", "sqrt"):
        raise RegmodelError("The left side of a formula is one column, or its log or sqrt. Make others beforehand.")
    return form


def _form(token: Any) -> Form:
    """The form that a leaf of the syntax tree names: a column, or a call such as log(x)."""
    if token.kind.value == "name":
        return Form(token.token)
    if token.token.startswith("Q(") and re.fullmatch(_NAME, token.token):
        return Form(_unquoted(token.token))
    if token.token.startswith("offset("):
        raise RegmodelError(
            f"A formula takes no {token.token}. Give it to the fit as offset (--offset), or before its log is taken "
            "as exposure (--exposure)."
        )
    call = _CALL.fullmatch(token.token)
    argument = None
    if call and call["function"] in _ARGUMENTS:
        argument = re.fullmatch(_ARGUMENTS[call["function"]], call["rest"])
    if call is None or argument is None:
        raise RegmodelError(
            f"{token.token!r} cannot be used in a formula. {_COVERED} A degree is at most {MOST_DEGREE}. "
            "Add anything else to the table as a column."
        )
    name = _unquoted(call["name"])
    value = argument[1] or ""
    if call["function"] == "poly" and value == "1":
        return Form(name)
    return Form(name, call["function"], _level(value))


def _unquoted(name: str) -> str:
    """A column's name without the backticks or the Q("") around it."""
    if name.startswith("`"):
        return name[1:-1]
    if name.startswith("Q("):
        return name[2:-1].strip()[1:-1]
    return name


def _level(text: str) -> str:
    if text[:1] in ("'", '"'):
        return text[1:-1].strip()
    return text


def _keyed(*terms: Factors) -> dict[frozenset[Form], Factors]:
    """a:b and b:a are one term, and a:a is a."""
    keyed: dict[frozenset[Form], Factors] = {}
    for term in terms:
        keyed.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return keyed


def _as_typed(term: Factors) -> Factors:
    return tuple(Form(form.source) if form.function in ("C", "bins") else form for form in term)


def _binned(terms: list[Factors]) -> frozenset[str]:
    """The columns in a bins()."""
    binned = frozenset(form.source for term in terms for form in term if form.function == "bins")
    multiplied = binned.intersection(form.source for term in terms if len(term) > 1 for form in term)
    if multiplied:
        raise RegmodelError(f"The formula has bins of {listing(multiplied)}, and a product of it. Keep one of the two.")
    return binned


def _categorical(forms: list[Form]) -> dict[str, str]:
    """For each column in a C(), its reference level, or "" if none is given."""
    found: dict[str, str] = {}
    for source, function, level in forms:
        if function != "C":
            continue
        if level and found.get(source, "") not in ("", level):
            raise RegmodelError(f"The formula gives {source!r} two reference levels. Give it one.")
        found[source] = level or found.get(source, "")
    return found


class _Expander:
    """As in R, a 0 or a 1 is no term. It sets `has_intercept` wherever it stands, and the last one decides."""

    def __init__(self, dot: list[str]) -> None:
        self._dot = dot
        self.mentioned: set[Form] = set()
        self.has_intercept = True

    def expand(self, node: Any, is_added: bool = True) -> dict[frozenset[Form], Factors]:
        """The terms of a node. `is_added` is False under an odd number of minus signs."""
        operator = _operator(node)
        if operator in ("+", "-"):
            return self._sum(node, is_added)
        if operator in (":", "*"):
            # R reads (1 + a):b as a:b, and statsmodels as b + a:b.
            if any(_is_intercept(side) or (operator == ":" and _adds_a_one(side)) for side in node.args):
                raise RegmodelError("A 0 or a 1 cannot be multiplied in a formula. Add it to the other terms with +.")
            left, right = (list(self.expand(side, is_added).values()) for side in node.args)
            return _crossed(left, right, operator == "*")
        if operator is not None:
            shown = "%in%" if operator == "in" else operator
            raise RegmodelError(f"The operator {shown} cannot be used in a formula. {_COVERED}")
        if _is_intercept(node):
            self.has_intercept = is_added if node.token == "1" else not is_added
            return {}
        if node.kind.value == "value" and node.token == ".":
            return _keyed(*((Form(name),) for name in self._dot))
        if node.kind.value == "value":
            raise RegmodelError(f"{node.token} cannot be used in a formula. Put a column's name in backticks.")
        form = _form(node)
        self.mentioned.add(form)
        return _keyed((form,))

    def _sum(self, node: Any, is_added: bool) -> dict[frozenset[Form], Factors]:
        """Terms are added and taken away from left to right."""
        steps = []
        while _operator(node) in ("+", "-"):  # a loop, since a long sum is a deep tree
            steps.append((_operator(node), node.args[-1]))
            node = node.args[0] if len(node.args) == 2 else None
        if node is not None:
            steps.append(("+", node))
        terms: dict[frozenset[Form], Factors] = {}
        for sign, operand in reversed(steps):
            if sign == "+":
                for key, term in self.expand(operand, is_added).items():
                    terms.setdefault(key, term)
            else:
                for key in self.expand(operand, not is_added):
                    terms.pop(key, None)
        return terms


def _is_intercept(node: Any) -> bool:
    return not _operator(node) and node.kind.value == "value" and node.token in ("0", "1")


def _adds_a_one(node: Any) -> bool:
    """Whether the node is a 1, or a sum that holds one with a plus sign."""
    if _operator(node) == "+":
        return any(map(_adds_a_one, node.args))
    if _operator(node) == "-":
        return any(map(_adds_a_one, node.args[:-1]))
    return _is_intercept(node) and node.token == "1"


def _crossed(left: list[Factors], right: list[Factors], with_sides: bool) -> dict[frozenset[Form], Factors]:
    """Each term on the left times each on the right. `with_sides` adds the terms themselves, as * does."""
    if len(left) * len(right) > 2 * MOST_TERMS:
        raise RegmodelError(f"The formula makes more than {MOST_TERMS:,} products. Name fewer of them.")
    sides = left + right if with_sides else []
    terms = _keyed(*sides, *(a + b for a in left for b in right))
    if any(len(term) > MOST_FACTORS for term in terms.values()):
        raise RegmodelError(f"The formula has a product of more than {MOST_FACTORS} columns. Write smaller ones.")
    return terms
