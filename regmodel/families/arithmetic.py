"""Formulas in eta, such as "1 - exp(-exp(eta))". A saved model keeps its link as one, and so needs no plugin.

A formula is read, and never run as code. It can be worked out on arrays, or in any other arithmetic, such as SQL's.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

from regmodel.errors import RegmodelError, listing

#: By name, what works out each operation on arrays. "number" makes a constant.
ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "number": np.float64,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "normal_cdf": special.ndtr,
}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_FUNCTIONS = ("exp", "expm1", "log", "log1p", "sqrt", "normal_cdf")
_MOST_CHARACTERS = 200


def worked_out(formula: str, eta: Any, operations: Mapping[str, Callable[..., Any]] = ON_ARRAYS) -> Any:
    """The formula's value at eta. It is an error if the text holds anything but the operations above."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name("eta"):
                return eta
            case ast.Constant(int() | float() as number):
                return operations["number"](number)
            case ast.UnaryOp(ast.USub(), operand):
                return operations["*"](operations["number"](-1), value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return operations[_OPERATORS[type(sign)]](value(left), value(right))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return operations[name](value(argument))
        raise _unreadable(formula)

    if not isinstance(formula, str) or len(formula) > _MOST_CHARACTERS:
        raise _unreadable(formula)
    try:
        tree = ast.parse(formula.strip(), mode="eval")
    except (SyntaxError, ValueError) as error:
        raise _unreadable(formula) from error
    return value(tree.body)


def _unreadable(formula: Any) -> RegmodelError:
    return RegmodelError(
        f"Cannot read the link's formula {formula!r:.60}. Write it as text of at most {_MOST_CHARACTERS} characters, "
        f"with eta, numbers, + - * / **, and the functions {listing(_FUNCTIONS, 10)}."
    )
