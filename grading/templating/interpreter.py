"""Walks a template's syntax tree with Nunjucks' meaning. A template never becomes Python code."""

from __future__ import annotations

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import nodes

from grading import scripts
from grading.environment import Environment
from grading.errors import BadAssertion, CheckError
from grading.templating import javascript as js
from grading.templating import syntax
from grading.templating.filters import FILTERS, TESTS, Regex
from grading.templating.javascript import UNDEFINED, is_truthy, member, printed
from grading.templating.methods import METHODS

MAX_STEPS = 1_000_000

Scope = ChainMap[str, Any]

_UNTRUSTED = Environment()
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "-": operator.sub,
    "*": operator.mul,
    "/": js.divide,
    "//": lambda left, right: left // right if right else js.divide(left, right),
    "%": lambda left, right: math.fmod(left, right) if right else math.nan,
    "**": math.pow,
}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": js.loosely_equal,
    "ne": lambda left, right: not js.loosely_equal(left, right),
    "in": js.is_in,
    "notin": lambda left, right: not js.is_in(left, right),
    "gt": TESTS["gt"],
    "lt": TESTS["lt"],
    "gteq": TESTS["ge"],
    "lteq": TESTS["le"],
}
_UNSUPPORTED: dict[type[nodes.Node], str] = {
    **dict.fromkeys(
        (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport, nodes.Block),
        "a template cannot use other templates",
    ),
    nodes.Slice: "Nunjucks has no `[a:b]`; use `.slice(a, b)`",
    nodes.CallBlock: "`call` is not supported",
    nodes.With: "Nunjucks has no `with`; use `set`",
    nodes.NSRef: "`set` takes a plain name",
    nodes.Scope: "`autoescape` is not supported",
}


@lru_cache(maxsize=1024)
def _checked(source: str, hyphenated: frozenset[str], custom: frozenset[str]) -> nodes.Template:
    tree = syntax.parse(source, hyphenated)
    for node in tree.find_all(nodes.Node):
        problem = _UNSUPPORTED.get(type(node))
        if isinstance(node, nodes.Filter) and node.name not in FILTERS.keys() | custom:
            problem = f"there is no filter named `{node.name}`"
        elif isinstance(node, nodes.Test) and node.name not in TESTS:
            problem = f"there is no test named `{node.name}`"
        elif isinstance(node, nodes.For) and (node.test or node.recursive):
            problem = "Nunjucks' `for` takes no `if` or `recursive`"
        if problem:
            raise syntax.fault(source, node.lineno or 1, problem)
    return tree


def check(source: str, custom_filters: list[str]) -> None:
    _checked(source, frozenset(), frozenset(custom_filters))


def render(
    source: str,
    variables: Mapping[str, Any],
    hyphenated: list[str],
    environment: Environment = _UNTRUSTED,
) -> str:
    tree = _checked(source, frozenset(hyphenated), frozenset(environment.filters))
    return _Rendering(environment).text(tree.body, ChainMap({}, dict(variables)))


class _Rendering:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.macros: dict[str, nodes.Macro] = {}
        self.steps = 0
        self.size = 0

    def text(self, body: Iterable[nodes.Node], scope: Scope) -> str:
        pieces: list[str] = []
        self.run(body, scope, pieces)
        return "".join(pieces)

    def run(self, body: Iterable[nodes.Node], scope: Scope, pieces: list[str]) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise CheckError(f"The template is over the limit of {MAX_STEPS:,} steps.")
        for node in body:
            match node:
                case nodes.Output():
                    for each in node.nodes:
                        self.write(self.value(each, scope), pieces)
                case nodes.If():
                    branches = (node, *node.elif_)
                    taken = (b.body for b in branches if is_truthy(self.value(b.test, scope)))
                    self.run(next(taken, node.else_), scope, pieces)
                case nodes.For():
                    self.loop(node, scope, pieces)
                case nodes.Assign(target=nodes.Name(name=name)):
                    _assign(scope, name, self.value(node.node, scope))
                case nodes.AssignBlock(target=nodes.Name(name=name), filter=None):
                    _assign(scope, name, self.text(node.body, scope))
                case nodes.FilterBlock():
                    inner = scope.new_child({"": self.text(node.body, scope)})
                    self.write(self.value(node.filter, inner), pieces)
                case nodes.Macro():
                    self.macros[node.name] = node
                case _:
                    raise BadAssertion(f"The tag on line {node.lineno} is not Nunjucks.")

    def write(self, value: Any, pieces: list[str]) -> None:
        pieces.append(text := printed(value))
        self.size += len(text)
        js.limit_size(self.size)

    def loop(self, node: nodes.For, scope: Scope, pieces: list[str]) -> None:
        source = self.value(node.iter, scope)
        targets = node.target.items if isinstance(node.target, nodes.Tuple) else [node.target]
        names = [target.name for target in targets if isinstance(target, nodes.Name)]
        items: Any = source if isinstance(source, str | list | tuple) else []
        if isinstance(source, Mapping) and len(names) > 1:
            items = list(source.items())
        inner, count = scope.new_child(), len(items)
        for index, item in enumerate(items):
            for place, name in enumerate(names):
                inner[name] = member(item, place) if len(names) > 1 else item
            inner["loop"] = {
                "index": index + 1,
                "index0": index,
                "revindex": count - index,
                "revindex0": count - index - 1,
                "first": index == 0,
                "last": index == count - 1,
                "length": count,
            }
            self.run(node.body, inner, pieces)
        if not count:
            self.run(node.else_, scope, pieces)

    def value(self, node: nodes.Node | None, scope: Scope) -> Any:
        match node:
            case nodes.Const():
                return node.value
            case nodes.Name():
                return scope.get(node.name, UNDEFINED)
            case nodes.Getattr():
                return self.member(node.node, node.attr, scope)
            case nodes.Getitem():
                return self.member(node.node, self.value(node.arg, scope), scope)
            case nodes.Filter():
                return self.filter(node, scope)
            case nodes.BinExpr():
                return self.binary(node, scope)
            case nodes.Compare():
                return self.compare(node, scope)
            case nodes.Not():
                return not is_truthy(self.value(node.node, scope))
            case nodes.UnaryExpr():
                number = js.as_number(self.value(node.node, scope))
                return -number if node.operator == "-" else number
            case nodes.CondExpr():
                chosen = node.expr1 if is_truthy(self.value(node.test, scope)) else node.expr2
                return self.value(chosen, scope) if chosen else ""
            case nodes.Test():
                operand = self.value(node.node, scope)
                return self.apply(node.name, TESTS[node.name], node, scope, operand)
            case nodes.Call():
                return self.call(node, scope)
            case nodes.List():
                return [self.value(item, scope) for item in node.items]
            case nodes.Dict():
                return {self.key(p.key, scope): self.value(p.value, scope) for p in node.items}
            case None:  # The input of a `filter` block.
                return scope[""]
        raise BadAssertion(f"The expression on line {node.lineno} is not Nunjucks.")

    def key(self, node: nodes.Node, scope: Scope) -> str:
        return node.name if isinstance(node, nodes.Name) else printed(self.value(node, scope))

    def member(self, holder: nodes.Node, key: Any, scope: Scope) -> Any:
        if isinstance(holder, nodes.Name) and holder.name == "env" and "env" not in scope:
            return js.environment_variable(printed(key), self.environment)
        return member(self.value(holder, scope), key)

    def binary(self, node: nodes.BinExpr, scope: Scope) -> Any:
        left = self.value(node.left, scope)
        if node.operator in ("and", "or"):
            settled = is_truthy(left) == (node.operator == "or")
            return left if settled else self.value(node.right, scope)
        right = self.value(node.right, scope)
        if node.operator == "+":
            return js.add(left, right)
        try:
            return _ARITHMETIC[node.operator](js.as_number(left), js.as_number(right))
        except (ValueError, OverflowError) as error:
            raise CheckError(f"The template's `{node.operator}` failed: {error}.") from None

    def compare(self, node: nodes.Compare, scope: Scope) -> Any:
        left, strict = self.value(node.expr, scope), False
        for operand in node.ops:
            if isinstance(operand.expr, nodes.Name) and operand.expr.name == syntax.STRICT:
                strict = True
                continue
            compare = (TESTS if strict else _COMPARISONS)[operand.op]
            left, strict = compare(left, self.value(operand.expr, scope)), False
        return left

    def filter(self, node: nodes.Filter, scope: Scope) -> Any:
        def custom(*arguments: Any) -> Any:
            script = self.environment.filters[node.name]
            return scripts.call_file(script, js.as_json(arguments), self.environment)

        function = custom if node.name in self.environment.filters else FILTERS[node.name]
        return self.apply(node.name, function, node, scope, self.value(node.node, scope))

    def call(self, node: nodes.Call, scope: Scope) -> Any:
        target = node.node
        if isinstance(target, nodes.Getattr):
            name, holder = target.attr, self.value(target.node, scope)
            if method := METHODS.get(type(holder), {}).get(name):
                return self.apply(name, method, node, scope, holder)
        else:
            name = target.name if isinstance(target, nodes.Name) else "this"
            if name in self.macros:
                return self.apply(name, self.expand, node, scope, self.macros[name], scope)
            if name == syntax.VARIABLE:
                return self.apply(name, member, node, scope, scope)
            if function := {"range": _range, syntax.REGEX: Regex}.get(name):
                return self.apply(name, function, node, scope)
        raise CheckError(
            f"The template cannot call `{name}()` on line {node.lineno}. Use a filter, "
            "such as `| upper`, `| replace(a, b)`, `| join(', ')` or `| dump`."
        )

    def expand(self, macro: nodes.Macro, scope: Scope, /, *values: Any, **named: Any) -> str:
        names = [argument.name for argument in macro.args]
        defaults = (self.value(default, scope) for default in reversed(macro.defaults))
        local = dict.fromkeys(names, UNDEFINED) | dict(zip(reversed(names), defaults, strict=False))
        local |= dict(zip(names, values, strict=False)) | named
        return self.text(macro.body, ChainMap(local, dict(ChainMap(*scope.maps[-2:]))))

    def apply(self, name: str, function: Any, node: Any, scope: Scope, *first: Any) -> Any:
        if node.dyn_args or node.dyn_kwargs:
            raise BadAssertion(f"The `*` in the call of `{name}` is not Nunjucks.")
        arguments = [self.value(argument, scope) for argument in node.args]
        named = {pair.key: self.value(pair.value, scope) for pair in node.kwargs}
        try:
            return function(*first, *arguments, **named)
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, OSError) as e:
            raise CheckError(f"The template's `{name}` on line {node.lineno} failed: {e}") from None


def _assign(scope: Scope, name: str, value: Any) -> None:
    """Inside a loop, `set` changes a name that an outer `set` made, which Jinja2 would not."""
    next((frame for frame in scope.maps[:-1] if name in frame), scope.maps[0])[name] = value


def _range(*bounds: Any) -> list[int]:
    numbers = [js.as_number(bound) for bound in bounds]
    if any(number % 1 for number in numbers):
        raise ValueError("it needs whole numbers")
    whole = range(*map(int, numbers))
    if len(whole) > MAX_STEPS:
        raise ValueError(f"it is over the limit of {MAX_STEPS:,} numbers")
    return list(whole)
