"""A formula, typed or in LaTeX, parsed into a tree and worked out within fixed limits."""

import cmath
import math
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

Number = Fraction | complex
Tree = Any  # A Number, a variable's name, or a tuple of an operation and its operands.

MOST_CHARACTERS = 1_000
MOST_DEPTH = 40
MOST_BITS = 20_000
_NOISE = 1e-14

_FUNCTIONS: dict[str, Callable[[complex], complex]] = {
    **{name: getattr(cmath, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp")},
    **{
        f"{arc}{name}": getattr(cmath, f"a{name}")
        for arc in ("a", "arc")
        for name in ("sin", "cos", "tan")
    },
    "sec": lambda x: 1 / cmath.cos(x),
    "csc": lambda x: 1 / cmath.sin(x),
    "cot": lambda x: cmath.cos(x) / cmath.sin(x),
    "ln": cmath.log,
    "log": cmath.log,
}
_CONSTANTS = {"pi": complex(math.pi), "e": complex(math.e), "i": 1j}
_GREEK = {"alpha": "α", "beta": "β", "gamma": "γ", "theta": "θ", "lambda": "λ", "mu": "μ"}
NAMES = sorted([*_FUNCTIONS, *_GREEK, "sqrt", "cbrt", "abs", "frac", "pi"], key=len, reverse=True)
_SPELLINGS = {
    r"\*\*": "^",
    r"\\cdot|\\times|[×·⋅]|(?<=\d) x (?=\d)": "*",
    r"\\div|÷": "/",
    r"\\[dt]frac": "frac",
    r"frac ?(\d)(\d)": r"frac{\1}{\2}",
    "√": " sqrt ",
    "π": " pi ",
    r"(?<=\d),(?=\d{3}(?!\d))": "",
    r"(?<![\d.^/])(\d+) ?\\?frac\{(\d+)\}\{(\d+)\}": r"(\1+\2/\3)",
    r"(?<![\d.^/])(\d+) (\d+)/(\d+)": r"(\1+\2/\3)",
    r"[\\$]": " ",
}
_TOKEN = re.compile(
    rf"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{{1,3}}(?!\d))?|{'|'.join(NAMES)}"
    r"|[A-Za-zα-ω](?:_\{\w+\}|_\w)?|\S"
)
_WORD = re.compile("[A-Za-z]{4}")
_CLOSERS = {"(": ")", "{": "}", "[": "]", "|": "|"}


def parse(text: str) -> Tree:
    """Raises ValueError, with words that complete "it …"."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"is longer than {MOST_CHARACTERS:,} characters")
    for spelling, plain in _SPELLINGS.items():
        text = re.sub(spelling, plain, text)
    if _WORD.search(re.sub("|".join(NAMES), " ", text)):
        raise ValueError("has words in it")
    parser = _Parser(_TOKEN.findall(text))
    tree = parser.sum()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = ["", *reversed(tokens)]
        self.depth = 0
        self.in_bars = False

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def expect(self, token: str) -> None:
        if self.tokens[-1] != token:
            raise self.unexpected()
        self.tokens.pop()

    def unexpected(self) -> ValueError:
        token = self.tokens[-1]
        return ValueError(f"has an unexpected “{token}”" if token else "ends too soon")

    def sum(self) -> Tree:
        terms = [self.product()]
        while self.tokens[-1] in ("+", "-"):
            terms.append(self.product())
        return ("+", *terms) if len(terms) > 1 else terms[0]

    def product(self) -> Tree:
        factors = [self.signed()]
        while (sign := self.take("*", "/")) or self.factor_follows():
            factor = self.signed()
            factors.append(("^", factor, Fraction(-1)) if sign == "/" else factor)
        return ("*", *factors) if len(factors) > 1 else factors[0]

    def factor_follows(self) -> bool:
        token = self.tokens[-1]
        return (
            token[:1].isalpha() or token in ("(", "{", "[") or (token == "|" and not self.in_bars)
        )

    def signed(self) -> Tree:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise ValueError("is nested too deeply")
        if sign := self.take("+", "-"):
            tree: Tree = ("*", Fraction(f"{sign}1"), self.signed())
        else:
            tree = self.atom()
            if mark := self.take("!", "%"):
                tree = ("!", tree) if mark == "!" else ("*", tree, Fraction(1, 100))
            if self.take("^"):
                tree = ("^", tree, self.signed())
        self.depth -= 1
        return tree

    def atom(self) -> Tree:
        token = self.tokens[-1]
        if token in _CLOSERS:
            self.tokens.pop()
            outer, self.in_bars = self.in_bars, token == "|"
            inner = self.sum()
            self.in_bars = outer
            self.expect(_CLOSERS[token])
            return ("abs", inner) if token == "|" else inner
        if not re.match(r"\.?[0-9]|[A-Za-zα-ω]", token):
            raise self.unexpected()
        self.tokens.pop()
        if not token[0].isalpha():
            return Fraction(token)
        if token == "frac":
            return ("*", self.argument(), ("^", self.argument(), Fraction(-1)))
        if token in ("sqrt", "cbrt"):
            degree = self.atom() if self.tokens[-1] == "[" else Fraction(2 + (token == "cbrt"))
            return ("^", self.argument(), ("^", degree, Fraction(-1)))
        if token in _FUNCTIONS or token == "abs":
            return self.call(token)
        return _CONSTANTS.get(token) or _GREEK.get(token) or re.sub("[{}]", "", token)

    def argument(self) -> Tree:
        return self.atom() if self.tokens[-1] in _CLOSERS else self.signed()

    def call(self, name: str) -> Tree:
        base = self.atom() if name == "log" and self.take("_") else None
        power = self.argument() if self.take("^") else None
        if f"arc{name}" in _FUNCTIONS and power == ("*", -1, 1):  # sin^-1 is the inverse.
            name, power = f"arc{name}", None
        bare = self.tokens[-1] not in _CLOSERS
        argument = self.argument()
        while bare and re.fullmatch(r"pi|[^\W\d_]", self.tokens[-1]):  # sin 2πx
            argument = ("*", argument, self.signed())
        tree: Tree = (name, argument)
        if base is not None:
            tree = ("*", tree, ("^", ("ln", base), Fraction(-1)))
        return tree if power is None else ("^", tree, power)


def variables(tree: Tree) -> set[str]:
    if isinstance(tree, tuple):
        return set().union(*map(variables, tree[1:]))
    return {tree} if isinstance(tree, str) else set()


def value_of(tree: Tree, point: Mapping[str, Fraction]) -> Number:
    """Exact where it can be. Raises ArithmeticError or ValueError where it has no value."""
    if not isinstance(tree, tuple):
        return point[tree] if isinstance(tree, str) else tree
    operation, *operands = tree
    result, *others = (value_of(each, point) for each in operands)
    if operation in ("+", "*"):
        for other in others:
            result = _bounded(_sum(result, other) if operation == "+" else result * other)
        return result
    if operation == "^":
        return _bounded(_power(result, others[0], real_only=bool(point)))
    if operation == "abs":
        return abs(result) if isinstance(result, Fraction) else complex(abs(result))
    if operation == "!":
        if not isinstance(result, Fraction) or result.denominator != 1 or result > 1_000:
            raise ValueError("no factorial")
        return Fraction(math.factorial(result.numerator))
    found = _FUNCTIONS[operation](complex(result))
    if point and found.imag and not result.imag:
        raise ValueError("outside the real domain")
    is_zero = operation in ("sin", "cos", "tan", "cot") and abs(found) < _NOISE * abs(
        complex(result)
    )
    return Fraction(0) if is_zero else _bounded(found)


def _sum(left: Number, right: Number) -> Number:
    total = left + right
    # What rounding leaves of terms that cancel is zero.
    return (
        Fraction(0)
        if isinstance(total, complex) and abs(total) < _NOISE * abs(complex(left))
        else total
    )


def _power(base: Number, exponent: Number, real_only: bool) -> Number:
    if isinstance(exponent, Fraction) and exponent.denominator == 1:
        if isinstance(base, Fraction) and abs(exponent) * (_bits(base) - 1) > MOST_BITS:
            raise OverflowError
        return base**exponent.numerator
    if not base.imag and base.real < 0:
        if isinstance(exponent, Fraction) and exponent.denominator % 2:
            return (-1 if exponent.numerator % 2 else 1) * complex(-base) ** complex(exponent)
        if real_only:
            raise ValueError("outside the real domain")
    return complex(base) ** complex(exponent)


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _bounded(number: Number) -> Number:
    if _bits(number) > MOST_BITS if isinstance(number, Fraction) else not cmath.isfinite(number):
        raise OverflowError
    return number
