"""Users' JavaScript, Python and Ruby.

Arguments and results are JSON. Every failure is a CheckError that gives the user's own exception.
Trusted scripts run in long-lived processes that belong to one Environment object, start in its
`folder` and see its `variables`. They end with that object or at `release`, so use one
Environment for a whole run, and a new one for the next: it will load every file afresh.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from grading import sandbox
from grading.environment import Environment
from grading.errors import BadAssertion, CheckError

FILE_TIME_LIMIT = 300.0
INLINE_TIME_LIMIT = 30.0  # For trusted code. The rest gets the sandbox's limit.
RUBY_REFUSAL = (
    "Ruby runs only for a config that is run from the command line. "
    "Write the check in JavaScript or Python."
)

LANGUAGES = {"py": "python", "rb": "ruby"} | dict.fromkeys(
    ("js", "cjs", "mjs", "ts", "cts", "mts"), "javascript"
)
_REFERENCE = re.compile(
    rf"(?:file://)?(.+\.({'|'.join(LANGUAGES)}))(?::([\w$.:?!-]+))?", re.IGNORECASE
)
_NEEDS_NODE = re.compile(
    r"\b(?:(?:require|import|fetch|setTimeout|setInterval|setImmediate)\s*\("
    r"|(?:process|URL|crypto|global)\s*[.(]|console\.|Buffer\b|Intl\b|globalThis|structuredClone"
    r"|URLSearchParams|Text(?:En|De)coder|AbortController|toLocale|localeCompare)"
)
_ONLY_DEFINES = re.compile(
    r"\s*(?:async )?(?:(?:def \w+|function ?\w*) ?\(output\b|\(?output[\w, ]*\)? ?=>)"
)
_SEES_EVERY_NAME = re.compile(r"\b(?:arguments|eval|exec|locals|binding)\b|\bvars\(")


def is_script_file(reference: str) -> bool:
    """Whether `path[:function]`, with or without `file://`, names a script by its ending."""
    return _REFERENCE.fullmatch(reference.strip()) is not None


def is_file_reference(text: str) -> bool:
    """Whether this is one `file://` path, and not a longer text that starts like one."""
    return text.startswith("file://") and "\n" not in text.rstrip()


def split_reference(reference: str) -> tuple[str, str, str]:
    """The path, the language and the function ("" if none is named) of a script reference."""
    if not (match := _REFERENCE.fullmatch(reference.strip())):
        raise BadAssertion(f"“{reference}” is not a JavaScript, TypeScript, Python or Ruby file.")
    return match[1], LANGUAGES[match[2].lower()], match[3] or ""


@lru_cache(maxsize=4096)
def mentions(source: str, name: str) -> bool:
    """Whether inline code could read this name. What it cannot read need not be built or sent."""
    return name in source or _SEES_EVERY_NAME.search(source) is not None


def run_inline(
    language: str,
    source: str,
    arguments: Mapping[str, Any],
    environment: Environment,
    *,
    timeout: float | None = None,
) -> Any:
    """Run an expression or a function body with these names in scope. Raises CheckError.

    `language` is "javascript", "python" or "ruby". The source is not rendered here. No value
    (undefined, null, None, nil) comes back as None.
    """
    names = list(arguments)
    values = [value if mentions(source, name) else None for name, value in arguments.items()]
    if not environment.trusted:
        if language == "ruby":
            raise BadAssertion(RUBY_REFUSAL)
        return _run_embedded(language, source, names, values, False, timeout)
    from grading.scripts import runtimes

    timeout = timeout or INLINE_TIME_LIMIT
    runtime = runtimes.of(environment)
    if language == "javascript" and not (_needs_node(source) and runtime.has_node):
        return _run_embedded(language, source, names, values, True, timeout)
    request = {"source": source, "names": names, "arguments": values}
    return runtime.run_inline(language, request, timeout)


@lru_cache(maxsize=4096)
def _needs_node(source: str) -> bool:
    return _NEEDS_NODE.search(source) is not None


def _run_embedded(
    language: str,
    source: str,
    names: list[str],
    values: list[Any],
    trusted: bool,
    timeout: float | None,
) -> Any:
    from grading.scripts import embedded

    if language == "python":
        return sandbox.isolated(embedded.run_python, source, names, values, timeout=timeout)
    return sandbox.isolated(
        embedded.run_javascript, source, names, values, trusted, timeout=timeout
    )


def call_file(
    reference: str,
    arguments: Sequence[Any],
    environment: Environment,
    *,
    default: str = "",
    timeout: float | None = None,
    construct: Sequence[Any] | None = None,
    method: str = "",
    stateful: bool = False,
    with_arguments: bool = False,
    executable: str = "",
) -> Any:
    """Call `path[:function]` in a long-lived process. `default` is the Python or Ruby function.

    The function may be async, and its name dotted (`Class.method`). `timeout` is in seconds.

    JavaScript falls back on the default export; an export that is no function is returned, which
    is how a config file loads. Each function inside it comes back as a reference that this
    function can call, such as `file:///abs/config.js:default.prompts.0`. With `method`, the call
    is `new Export(*construct).method(*arguments)` for a class (one instance for each distinct
    `construct`), `Export.method(*arguments)` for an object, and `Export(*arguments)` for a plain
    function. Python and Ruby ignore `construct` and `method`.

    A Python dataclass, Pydantic model or plain object comes back as a map, with `pass_` as `pass`.
    A Pydantic class, called with JSON text, gives None if the text is valid, else a list of
    `{path, message}`, where `path` is dotted text.

    Slow calls run concurrently: in one Node process, or in more Python or Ruby processes.
    `stateful` keeps all such calls to a file in one process, for hooks that keep module state.
    `with_arguments` returns `[result, arguments]`, the arguments as the function left them.
    `executable` overrides the Python or Ruby interpreter.
    """
    from grading.scripts import runtimes

    path, language, name = split_reference(reference)
    if language != "javascript" and not (name := name or default):
        raise BadAssertion(f"“{reference}” must name a function, as in {path}:my_function.")
    request = {
        "name": name,
        "arguments": arguments,
        "construct": construct or (),
        "method": method,
        "withArguments": with_arguments,
    }
    file = environment.path(path)
    try:
        return runtimes.of(environment).call_file(
            language, file, request, timeout or FILE_TIME_LIMIT, stateful, executable
        )
    except CheckError as error:
        error.args = (f"{path}: {error}",)
        raise


def release(environment: Environment) -> None:
    """End this environment's processes, each once its calls are done. A later call starts anew."""
    from grading.scripts import runtimes

    runtimes.release(environment)


def transform(
    source: str,
    value: Any,
    context: Mapping[str, Any],
    environment: Environment,
    *,
    name: str = "output",
) -> Any:
    """Inline JavaScript, or a `file://` function, given `value` as `name`, and `context`.

    Returning nothing is a CheckError. A Python or Ruby file's function is `get_transform`.
    """
    try:
        if is_file_reference(source):
            result = call_file(source, [value, context], environment, default="get_transform")
        else:
            arguments = {name: value, "context": context}
            result = run_inline("javascript", source, arguments, environment)
    except CheckError as error:
        error.args = (f"The transform broke. {error}",)
        raise
    if result is None:
        raise CheckError(f"The transform returned no value.{missing_return_hint(source)}")
    return result


def missing_return_hint(source: str) -> str:
    if _ONLY_DEFINES.match(source):
        return " The code defines a function and never calls it. Write only the function's body."
    forgot = "\n" in source.strip() and "return" not in source
    return " Code of several lines needs a `return`." if forgot else ""
