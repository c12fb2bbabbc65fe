"""A test's vars as a prompt sees them: transformed, read from files, and built from each other."""

from __future__ import annotations

import base64
import mimetypes
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from evalsite.configs import files
from evalsite.configs.placeholders import EXPRESSION, names_in
from evalsite.configs.plan import ConfigError
from evalsite.configs.reader import names_file
from grading import scripts, templating
from grading.environment import Environment
from grading.errors import CheckError
from grading.jsontext import as_text, compact_json
from grading.phrases import quoted

MAX_BUILT_SIZE = 50_000_000  # Characters that one row's vars may take from each other.
MAX_CHAIN = 50
_MEDIA_TYPES = {  # Those that the standard table lacks.
    ".webp": "image/webp",
    ".m4a": "audio/mp4",
    ".flac": "audio/flac",
    ".ogg": "audio/ogg",
    ".mkv": "video/x-matroska",
}


class Target(NamedTuple):
    """What a var's script is told of its cell."""

    prompt: str = ""  # The template.
    provider: Mapping[str, Any] | None = None  # Its id, label and config, without keys.


NO_TARGET = Target()


def transformed_vars(
    variables: dict[str, Any], source: str, environment: Environment
) -> dict[str, Any]:
    from uuid import uuid4

    context = {"uuid": str(uuid4()), "vars": variables}
    added = scripts.transform(source, variables, context, environment, name="vars")
    if not isinstance(added, dict):
        raise CheckError(f"`transformVars` must return a map of vars, not {quoted(added)}.")
    return variables | added


def file_var(
    name: str, variables: Mapping[str, Any], environment: Environment, target: Target = NO_TARGET
) -> Any:
    """The value of a var that names a file: its content, or what its function returns."""
    reference = variables[name].strip()
    if scripts.is_script_file(reference):
        return _script_var(name, variables, environment, target)
    path = environment.path(reference)
    try:
        with files.reading(files.shown(path)):
            return _content(path, path.stat().st_mtime_ns)
    except (ConfigError, ValueError) as error:
        raise CheckError(f"The var `{name}`: {error}") from error


def _script_var(
    name: str, variables: Mapping[str, Any], environment: Environment, target: Target
) -> Any:
    """As in promptfoo, only JavaScript is given the provider, and only Python's text is trimmed."""
    reference = variables[name].strip()
    language = scripts.split_reference(reference)[1]
    arguments: list[Any] = [name, target.prompt, variables]
    if language == "javascript":
        arguments.append(target.provider)
    reply = scripts.call_file(reference, arguments, environment, default="get_var")
    if not isinstance(reply, dict) or reply.get("error") or reply.get("output") is None:
        problem = reply.get("error") if isinstance(reply, dict) else None
        raise CheckError(f"The var `{name}`: {problem or f'{reference} must return {{output}}.'}")
    output = reply["output"]
    return output.strip() if language == "python" and isinstance(output, str) else output


@lru_cache(maxsize=16)
def _content(path: Path, modified: int) -> str:
    ending = path.suffix.lower()
    if ending == ".pdf":
        return _pdf_text(path)
    if ending in files.YAML_ENDINGS:
        document = files.parse_document(files.read_text(path), files.shown(path), as_json=False)
        return compact_json(document.value)
    media_type = _MEDIA_TYPES.get(ending) or mimetypes.types_map.get(ending, "")
    if media_type.startswith(("image/", "audio/", "video/")):
        encoded = base64.b64encode(path.read_bytes()).decode()
        return f"data:{media_type};base64,{encoded}" if media_type.startswith("image/") else encoded
    return files.read_text(path).strip()


def _pdf_text(path: Path) -> str:
    from pypdf import PdfReader
    from pypdf.errors import PyPdfError

    try:
        text = "\n\n".join(page.extract_text() for page in PdfReader(path).pages).strip()
    except PyPdfError as error:
        raise ValueError(f"“{files.shown(path)}” cannot be read as a PDF: {error}.") from error
    if not text:
        raise ValueError(f"“{files.shown(path)}” holds no text. It may be a scan.")
    return text


def with_nested_files(name: str, value: Any, environment: Environment) -> Any:
    """A map or list with each `file://` data file inside it read."""
    if isinstance(value, dict):
        return {key: with_nested_files(name, item, environment) for key, item in value.items()}
    if isinstance(value, list):
        return [with_nested_files(name, item, environment) for item in value]
    return file_var(name, {name: value}, environment) if names_file(value) else value


class VarResolver:
    """Renders vars that use other vars, each once, so that a value is never read as a template.

    Data often holds braces that were never meant as a template. So a name that is no var stays
    as it is written, and so does text that does not render.
    """

    def __init__(
        self, variables: dict[str, Any], environment: Environment, literal: Collection[str]
    ) -> None:
        self.variables, self.environment = variables, environment
        self.visited = set(literal)
        self.size = 0

    def resolve(self, name: str, depth: int = 0) -> None:
        template = self.variables.get(name)
        if name in self.visited or not isinstance(template, str):
            return
        self.visited.add(name)
        if not templating.is_template(template):
            return
        if depth > MAX_CHAIN:
            raise CheckError(f"Vars may refer to each other {MAX_CHAIN} deep at most.")
        uses = names_in(template)
        for used in uses:
            self.resolve(used, depth + 1)
            self.size += len(as_text(self.variables.get(used, "")))
            if self.size > MAX_BUILT_SIZE:
                limit = MAX_BUILT_SIZE // 1_000_000
                raise CheckError(f"Vars built from other vars may come to {limit} MB at most.")
        self.variables[name] = self._rendered(template, name)

    def _rendered(self, template: str, name: str) -> str:
        if self._can_render(template, name):
            return templating.render(template, self.variables, self.environment)
        return EXPRESSION.sub(
            lambda found: (
                self._rendered(found[0], name)
                if found[1].strip().isidentifier() and self._can_render(found[0], name)
                else found[0]
            ),
            template,
        )

    def _can_render(self, template: str, name: str) -> bool:
        known = all(
            used != name
            and (used in self.variables or (used == "env" and self.environment.trusted))
            for used in names_in(template)
        )
        return known and templating.syntax_fault(template, self.environment) is None
