"""Formulas as terms. An expression is arithmetic on columns, and never runs as code."""

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError
from gng_neuro.reading.cells import cell_text

_FUNCTIONS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "I": lambda values: values,
    "C": lambda values: values.map(cell_text, na_action="ignore"),
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: np.float_power,
    ast.USub: operator.neg,
}


class Formula(NamedTuple):
    """The `terms`, each a tuple of variables, and the `parameters` that get them; none named means every one."""

    parameters: tuple[str, ...]
    terms: list[tuple[str, ...]]


def parse(text: str) -> Formula:
    """Expand a formula.

    Examples
    --------
    >>> parse("lapse + go_bias ~ group * load")
    Formula(parameters=('lapse', 'go_bias'), terms=[('group',), ('load',), ('group', 'load')])
    """
    import formulaic

    left, _, right = text.rpartition("~")
    try:
        expanded = list(formulaic.Formula(right))
        terms = [tuple(factor.expr for factor in term.factors) for term in expanded if str(term) != "1"]
    except formulaic.errors.FormulaicError, SyntaxError, TypeError, AttributeError:
        terms = []
    if not terms or "|" in right:
        raise InputError(
            f"The effect '{text}' cannot be read. Join columns with + and *, as in 'group * condition + age', and "
            "put a name with spaces in `backticks`. Participants' own intercepts and slopes need not be written."
        )
    return Formula(tuple(name.strip() for name in left.split("+") if name.strip()), terms)


def _tree(variable: str, known: Mapping[str, Any]) -> ast.expr:
    """An expression's syntax. Anything but a call is the name of a column, whatever it holds."""
    if variable not in known and variable.endswith(")"):
        with suppress(SyntaxError):
            return ast.parse(variable, mode="eval").body
    return ast.Name(variable)


def columns_of(variable: str, known: Mapping[str, Any]) -> list[str]:
    """The columns that a variable reads."""
    nodes = list(ast.walk(_tree(variable, known)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]


def evaluate(variable: str, columns: Mapping[str, pd.Series]) -> pd.Series:
    """The values of a column, or of an expression such as ``I(age ** 2)``, ``log(dose)`` or ``C(block)``."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return columns[name]
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                return _OPERATORS[type(symbol)](value(left), value(right))
            case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
                return _OPERATORS[type(symbol)](value(operand))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](value(argument))
        raise TypeError

    try:
        with np.errstate(all="raise"):
            return value(_tree(variable, columns)).rename(variable)
    except TypeError, AttributeError, ArithmeticError:
        raise InputError(
            f"'{variable}' cannot be computed for every value. An effect may use arithmetic on numeric columns inside "
            "I(), log(), sqrt() and abs(), and C() to read numbers as groups."
        ) from None
