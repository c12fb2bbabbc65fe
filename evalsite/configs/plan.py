"""A config after loading: what to run, with every fault already found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from evalsite.configs.secrets import Secrets
from grading.assertions import Assertion


class Place(Struct, frozen=True):
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Fault(Struct, frozen=True):
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place.file else self.message


class ConfigError(Exception):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__("\n".join(map(str, self.faults)))


class Prompt(Struct, omit_defaults=True):
    label: str  # As promptfoo reports it.
    name: str  # Short, for a column's header.
    key: str  # Its label or path, else its text: what pairs it across runs.
    raw: str  # The template, or a function's source.
    function: str = ""  # `path:name`, relative to the config's folder.
    config: dict[str, Any] = {}  # Laid over the provider's.
    id: str = ""  # The author's, by which tests and providers may choose it.
    untrusted: bool = False  # A saved one, written in a browser.


class ProviderSpec(Struct, omit_defaults=True):
    """`{{ env.X }}` and secrets stay as references here; `Secrets.reveal` fills them in."""

    id: str
    label: str = ""
    config: dict[str, Any] = {}
    transform: str = ""
    delay_ms: float = 0
    env: dict[str, Any] = {}
    place: Place = Place()

    @property
    def name(self) -> str:
        return self.label or self.id


class Column(Struct):
    prompt: Prompt
    provider: ProviderSpec


class Setup(Struct, omit_defaults=True):
    """All but the tests. It is stored with the run as JSON, so it holds no secret."""

    columns: list[Column]
    trusted: bool = False
    description: str = ""
    folder: str = ""  # Absolute; empty when untrusted.
    config_files: list[str] = []  # Absolute; another process reads the secrets from these.
    env_files: list[str] = []
    dotenv_file: str = ""  # The working folder's `.env`, which yields to the real environment.
    flag_files: dict[str, Any] = {}  # Providers and tests that flags named: they may hold keys too.
    concurrency: int = 4
    repeat: int = 1
    delay_ms: float = 0
    timeout_ms: float = 0
    max_time_ms: float = 0  # For the whole run.
    cache: bool = True
    filters: dict[str, str] = {}
    extensions: list[str] = []
    derived_metrics: list[dict[str, Any]] = []
    output_paths: list[str] = []
    tags: dict[str, str] = {}
    tracing: dict[str, Any] = {}
    filtered: bool = False  # A `--filter-*` flag left tests or columns out.
    project: str = "default"
    funnel: bool = False
    budget: float | None = None
    review: dict[str, Any] = {}
    # The stored versions that it uses, by name. Whole once the tests have been read.
    rubrics: dict[str, int] = {}
    datasets: dict[str, int] = {}
    grader_files: dict[str, str] = {}  # A digest of each, by the path that the tests give.

    @property
    def has_only_uploads(self) -> bool:
        """Every column's outputs came from a table, and none from a prompt."""
        return all(column.provider.id == "imported" for column in self.columns)


class TestCase(Struct):
    """One row, before repeats: `defaultTest`, scenarios and list vars are already applied."""

    vars: dict[str, Any]
    assertions: list[Assertion]  # Compiled, and free of faults.
    description: str = ""
    id: str = ""
    metadata: dict[str, Any] = {}
    # The test's other keys, under promptfoo's names: options, threshold, provider,
    # providerOutput, assertScoringFunction. JSON, with no secret. `outputVars` is ours: the
    # vars that hold a model's output or a dataset's text, and are never templates or files.
    settings: dict[str, Any] = {}
    columns: list[int] | None = None  # The columns that it runs in; None is all.
    chained: bool = False  # It reads or writes state that rows share, so order matters.
    # The rows that one test's list vars make share a number. A repeat goes through all of them
    # before the next repeat begins.
    number: int = 0
    place: Place = Place()


class StoredRubric(NamedTuple):
    name: str
    number: int
    content: dict[str, Any]


@dataclass
class Plan:
    setup: Setup
    name: str  # The suite's: the description, else the config's folder and file.
    source: str  # The config's text, with secrets blanked.
    # Streamed. Faults in tests are gathered, and raised as one ConfigError at the end.
    tests: Iterable[TestCase]
    secrets: Secrets
    warnings: list[Fault] = field(default_factory=list)  # Whole once `tests` has been read.
    # The `commandLineOptions` that are the command's to act on, such as `table` and `write`.
    flags: dict[str, Any] = field(default_factory=dict)
    rubrics: Mapping[str, StoredRubric] = field(default_factory=dict)  # By their references.
