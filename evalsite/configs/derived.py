"""`derivedMetrics`: formulas over a column's named scores, in the notation of mathjs."""

from __future__ import annotations

import math
import operator
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from grading import scripts
from grading.environment import Environment
from grading.errors import BadAssertion
from grading.phrases import quoted

Formula = Callable[[Mapping[str, float]], float]

MAX_TOKENS = 300
_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[^\W\d][\w$]*|[<>=!]=|\S")
_CONSTANTS = {"pi": math.pi, "PI": math.pi, "e": math.e, "E": math.e, "true": 1.0, "false": 0.0}


def _divide(left: float, right: float) -> float:
    return left / right if right else math.copysign(math.inf, left) if left else math.nan


def _round(number: float, digits: float = 0) -> float:
    scale = math.pow(10, digits)
    return math.copysign(math.floor(abs(number) * scale + 0.5), number) / scale


_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("sqrt", "cbrt", "exp", "log", "log2", "log10")},
    **{name: getattr(math, name) for name in ("floor", "ceil", "pow", "tanh", "hypot", "log1p")},
    "abs": abs,
    "round": _round,
    "sign": lambda number: (number > 0) - (number < 0),
    "square": lambda number: number * number,
    "mod": operator.mod,
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "sum": lambda *numbers: sum(numbers),
    "prod": lambda *numbers: math.prod(numbers),
    "mean": lambda *numbers: statistics.fmean(numbers),
    "median": lambda *numbers: statistics.median(numbers),
    "std": lambda *numbers: statistics.stdev(numbers),
    "variance": lambda *numbers: statistics.variance(numbers),
}
# How tightly each operator binds, and what it does.
_OPERATORS: dict[str, tuple[int, Callable[[float, float], float]]] = {
    "or": (1, lambda left, right: bool(left or right)),
    "and": (2, lambda left, right: bool(left and right)),
    "==": (3, operator.eq),
    "!=": (3, operator.ne),
    "<": (3, operator.lt),
    ">": (3, operator.gt),
    "<=": (3, operator.le),
    ">=": (3, operator.ge),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "*": (5, operator.mul),
    "/": (5, _divide),
    "%": (5, operator.mod),
    "mod": (5, operator.mod),
    "^": (7, math.pow),
}
_PREFIXES: dict[str, Callable[[float], float]] = {
    "-": operator.neg,
    "+": operator.pos,
    "not": operator.not_,
}
_PREFIX_POWER = 6


def derived_metrics(
    definitions: Sequence[Mapping[str, Any]],
    named_score_sums: Mapping[str, float],
    count: int,
    environment: Environment,
) -> dict[str, float]:
    """A score that is absent counts as 0. A metric with no value, such as 0/0, is left out."""
    scores = {**named_score_sums, "__count": count}
    derived = {}
    for definition in definitions:
        name = definition["name"]
        try:
            scores[name] = _value(str(definition["value"]), scores, environment)
        except (ArithmeticError, ValueError, TypeError, AttributeError):
            scores[name] = math.nan
        if math.isfinite(scores[name]):
            derived[name] = scores[name]
    return derived


def _value(source: str, scores: dict[str, float], environment: Environment) -> float:
    """A function in a JavaScript config comes here as a reference to it."""
    if scripts.is_file_reference(source):
        known = {name: score for name, score in scores.items() if math.isfinite(score)}
        return float(scripts.call_file(source, [known, {}], environment))
    return compile_formula(source)(scores)


@lru_cache(maxsize=256)
def compile_formula(text: str) -> Formula:
    """Raises BadAssertion."""
    parser = _Parser(text)
    formula = parser.choice()
    parser.expect("")
    return formula


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        if len(self.tokens) > MAX_TOKENS:
            raise BadAssertion(f"A formula may have {MAX_TOKENS} numbers, names and signs at most.")

    def take(self, token: str) -> bool:
        found = self.tokens[-1] == token
        if found and token:
            self.tokens.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected()

    def unexpected(self) -> BadAssertion:
        problem = f"“{self.tokens[-1]}” is out of place" if self.tokens[-1] else "it ends too soon"
        return BadAssertion(f"The formula {quoted(self.text)} cannot be read: {problem}.")

    def choice(self) -> Formula:
        condition = self.operation(0)
        if not self.take("?"):
            return condition
        then = self.choice()
        self.expect(":")
        otherwise = self.choice()
        return lambda scores: then(scores) if condition(scores) else otherwise(scores)

    def operation(self, floor: int) -> Formula:
        left = self.operand()
        while (found := _OPERATORS.get(self.tokens[-1])) and found[0] > floor:
            from_right = self.tokens.pop() == "^"
            left = _applied(found[1], [left, self.operation(found[0] - from_right)])
        return left

    def operand(self) -> Formula:
        token = self.tokens[-1]
        if token in _PREFIXES:
            return _applied(_PREFIXES[self.tokens.pop()], [self.operation(_PREFIX_POWER)])
        if self.take("("):
            inner = self.choice()
            self.expect(")")
            return inner
        if re.match(r"\.?\d", token):
            number = float(self.tokens.pop())
            return lambda _: number
        if not re.match(r"\w", token):
            raise self.unexpected()
        self.tokens.pop()
        if not self.take("("):
            return lambda scores: float(scores.get(token, _CONSTANTS.get(token, 0)))
        if token not in _FUNCTIONS:
            raise BadAssertion(
                f"A formula cannot call `{token}`. It can call {', '.join(_FUNCTIONS)}."
            )
        listed = self.take("[")
        arguments = [self.choice()]
        while self.take(","):
            arguments.append(self.choice())
        if listed:
            self.expect("]")
        self.expect(")")
        return _applied(_FUNCTIONS[token], arguments)


def _applied(function: Callable[..., float], arguments: list[Formula]) -> Formula:
    return lambda scores: float(function(*[argument(scores) for argument in arguments]))
