"""The arithmetic that turns summed counts into a score.

A formula is data, which is stored with a run. So a report can pool and resample the scores of a
user's task without running the user's code.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, SupportsFloat

from turnlab.errors import UserError

_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sqrt": math.sqrt,
    "abs": math.fabs,
    "log": math.log,
    "exp": math.exp,
}
_Compiled = Callable[[Mapping[str, float]], float]


def evaluate(formula: str, counts: Mapping[str, float]) -> float | None:
    """Return a formula's value, or None where it has none, as after a division by zero."""
    compiled, _ = _parse(formula)
    try:
        return value if math.isfinite(value := compiled(counts)) else None
    except (ArithmeticError, ValueError):
        return None


def names_in(formula: str) -> list[str]:
    """List the counts that a formula uses. An invalid formula raises a UserError."""
    return _parse(formula)[1]


def is_number(value: Any) -> bool:
    """Tell whether a value is a finite number or a truth value, also one of NumPy's."""
    return isinstance(value, SupportsFloat) and math.isfinite(value)


@cache
def _parse(formula: str) -> tuple[_Compiled, list[str]]:
    names: list[str] = []

    def compiled(node: ast.expr) -> _Compiled:
        match node:
            case ast.Constant(int() | float() as number):
                return lambda counts: float(number)
            case ast.Name(name):
                names.append(name)
                return lambda counts: float(counts.get(name, 0))
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                function, operands = _OPERATORS[type(symbol)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                function, operands = _OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(name), [operand], []) if name in _FUNCTIONS:
                function, operands = _FUNCTIONS[name], [operand]
            case _:
                raise SyntaxError
        parts = list(map(compiled, operands))
        return lambda counts: function(*(part(counts) for part in parts))

    try:
        return compiled(ast.parse(formula.strip(), mode="eval").body), names
    except (SyntaxError, ValueError, RecursionError):
        raise UserError(
            f"'{formula}' is not a valid formula. A formula is made of the names of counts, "
            f"numbers, + - * / **, brackets and the functions {', '.join(_FUNCTIONS)}, as in "
            "'error / n'."
        ) from None
