"""Arithmetic and logic as sqlglot's trees.

sqlglot's own operators copy their operands at each step. These share them, and the tree is copied once, when it is
written. They also keep the tree shallow, since SQLite takes only 1,000 levels of operators and about 30 of brackets.
"""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from regmodel.errors import RegmodelError

Sql = exp.Expression
#: A piece of SQL, or a constant.
Value = Sql | float | str

# A longer sum, or list of conditions, is split into bracketed groups of this many.
_LONGEST_CHAIN = 32


def as_sql(value: Value) -> Sql:
    if isinstance(value, str):
        return exp.Literal.string(_writable(value))
    if isinstance(value, int | float):
        # Without an exponent, databases take a number for an integer or a decimal, and round what is made of it.
        digits = repr(float(value) + 0.0).removesuffix(".0")
        return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return value


def column(name: str) -> Sql:
    if not name:
        raise RegmodelError("SQL cannot name a column whose name is empty. Give it a name, and fit again.")
    return exp.Column(this=exp.Identifier(this=_writable(name), quoted=True))


def _writable(text: str) -> str:
    if "\0" in text:
        raise RegmodelError(f"SQL cannot hold the NUL character in {text!r}. Remove it from the table, and fit again.")
    return text


def call(function: type[exp.Func], argument: Value) -> Sql:
    return function(this=as_sql(argument))  # type: ignore[return-value]


def double(value: Value) -> Sql:
    return exp.Cast(this=as_sql(value), to=exp.DataType.build("double"))


def text(value: Sql, kind: str = "text") -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build(kind))


def binary(operator: type[exp.Binary], left: Value, right: Value) -> Sql:
    """Such as left < right."""
    return operator(this=_bracketed(left), expression=_bracketed(right))  # type: ignore[return-value]


def _bracketed(value: Value) -> Sql:
    is_compound = isinstance(value, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.And | exp.Or)
    return exp.Paren(this=value) if is_compound else as_sql(value)


def _chain(operator: type[exp.Binary], parts: Sequence[Value]) -> Sql:
    """a + b + c, or the same with another operator."""
    if len(parts) > _LONGEST_CHAIN:
        starts = range(0, len(parts), _LONGEST_CHAIN)
        return _chain(operator, [_chain(operator, parts[start : start + _LONGEST_CHAIN]) for start in starts])
    if len(parts) == 1:
        return as_sql(parts[0])
    # A product needs no brackets in a sum.
    chain, *rest = (part if isinstance(part, exp.Mul) else _bracketed(part) for part in parts)
    for part in rest:
        chain = operator(this=chain, expression=part)  # type: ignore[assignment]
    return chain


def total(*parts: Value) -> Sql:
    return _chain(exp.Add, [part for part in parts if isinstance(part, Sql) or part != 0] or [0.0])


def minus(left: Value, right: float) -> Sql:
    return binary(exp.Sub, left, right) if right > 0 else total(left, -right)


def times(*factors: Value) -> Sql:
    return _chain(exp.Mul, [factor for factor in factors if isinstance(factor, Sql) or factor != 1] or [1.0])


def over(numerator: Value, denominator: Value) -> Sql:
    return binary(exp.Div, numerator, denominator)


def power(base: Value, exponent: int) -> Sql:
    return _bracketed(base) if exponent == 1 else binary(exp.Pow, base, exponent)


def at_least(value: Value, least: float) -> Sql:
    """The value must not be NULL, which some databases would turn into the bound."""
    return exp.Greatest(this=as_sql(value), expressions=[as_sql(least)])


def at_most(value: Value, most: float) -> Sql:
    """As `at_least`."""
    return exp.Least(this=as_sql(value), expressions=[as_sql(most)])


def clipped(value: Value, least: float, most: float) -> Sql:
    return at_most(at_least(value, least), most)


def all_of(*conditions: Sql) -> Sql:
    return _chain(exp.And, conditions)


def any_of(*conditions: Sql) -> Sql:
    return _chain(exp.Or, conditions)


def negated(condition: Sql) -> Sql:
    return exp.Not(this=exp.Paren(this=condition))


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def is_among(value: Sql, choices: Iterable[Value]) -> Sql:
    return exp.In(this=value, expressions=[as_sql(choice) for choice in choices])


def case(branches: Iterable[tuple[Value, Value]], otherwise: Value | None = None, of: Sql | None = None) -> Sql:
    """The result of the first branch whose condition holds; or with `of`, whose constant equals that."""
    ifs = [exp.If(this=as_sql(condition), true=as_sql(result)) for condition, result in branches]
    default = None if otherwise is None else as_sql(otherwise)
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default or exp.Null()


def when(condition: Sql, then: Value, otherwise: Value | None = None) -> Sql:
    return case([(condition, then)], otherwise)


class Steps:
    """A subquery that works out named values in steps, so that a value which is used often is written once.

    The first step reads the row's columns. Each later one reads only the step before it.
    """

    def __init__(self) -> None:
        self._steps: list[exp.Select] = []

    def add(self, values: dict[str, Value]) -> dict[str, Sql]:
        """Add a step, and return what stands for each of its values in the next."""
        step = self._select([exp.alias_(as_sql(value), name, copy=False) for name, value in values.items()])
        # An offset keeps the database from pasting each value into its uses, which would multiply the work each step.
        self._steps.append(step.limit(1, copy=False).offset(0, copy=False))
        return {name: exp.column(name) for name in values}

    def result(self, value: Sql) -> Sql:
        query = self._select([value])
        for number, step in enumerate(self._steps, start=1):
            query = query.with_(f"step{number}", as_=step, copy=False)
        return exp.Subquery(this=query)

    def _select(self, values: list) -> exp.Select:
        select = exp.Select(expressions=values)
        return select.from_(f"step{len(self._steps)}", copy=False) if self._steps else select
