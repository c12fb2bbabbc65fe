"""What an assertion may reach while it runs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from grading.errors import BadAssertion
from grading.judges import Judges, NoJudges


@dataclass(frozen=True, eq=False)
class Environment:
    """Trusted code is the user's own. Anything else runs under limits and reaches nothing."""

    trusted: bool = False
    folder: Path = Path()  # Relative `file://` paths start here.
    judges: Judges = field(default_factory=NoJudges)
    filters: Mapping[str, str] = field(default_factory=dict)  # Template filter -> its script.
    variables: Mapping[str, str] = field(default_factory=dict)  # Laid over os.environ.

    @cached_property
    def untrusted(self) -> Environment:
        return replace(self, trusted=False, filters={}, variables={})

    def variable(self, name: str) -> str:
        """An environment variable, or nothing. Untrusted text sees none."""
        return self.variables.get(name, os.environ.get(name, "")).strip() if self.trusted else ""

    def path(self, reference: str) -> Path:
        """The only way from a config's text to a file."""
        if not self.trusted:
            raise BadAssertion(
                f"“{reference}” names a file. Files open only for a config that is run from "
                "the command line."
            )
        return self.folder / reference.removeprefix("file://")
