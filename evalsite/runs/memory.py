"""What chained rows carry forward: stored outputs and conversations. Each column has its own."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import Any

from evalsite.configs.plan import Setup
from evalsite.runs.definitions import Test

MISSING = object()  # Stands for an output that an error kept from being stored.


class Memory:
    def __init__(self, setup: Setup) -> None:
        self._prompts = [column.prompt for column in setup.columns]
        self._converses = ["_conversation" in column.prompt.raw for column in setup.columns]
        self._stored: dict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
        self._turns: dict[tuple[int, int, str], list[dict[str, Any]]] = defaultdict(list)

    def recall(self, test: Test, column: int, repeat: int) -> dict[str, Any]:
        """Vars that hold models' outputs. They are never rendered as templates."""
        recalled = {
            name: output
            for name, output in self._stored[column, repeat].items()
            if output is not MISSING or self._reads(test, column, name)
        }
        disabled = test.options.get("disableConversationVar")
        if self._converses[column] and not disabled and "_conversation" not in test.vars:
            recalled["_conversation"] = list(self._turns[column, repeat, _conversation(test)])
        return recalled

    def remember(
        self, test: Test, column: int, repeat: int, prompt: str | None, output: Any
    ) -> None:
        if name := test.options.get("storeOutputAs"):
            self._stored[column, repeat][name] = MISSING if output is None else output
        if prompt is not None and output is not None:
            self._turns[column, repeat, _conversation(test)].append(_turn(prompt, output))

    def _reads(self, test: Test, column: int, name: str) -> bool:
        """In a template, or as a script's `vars.name`. A prompt function may read anything."""
        prompt = self._prompts[column]
        use = rf"(?:\{{[{{%][^{{}}]{{0,200}}|vars\W{{1,3}})(?<!\w){re.escape(name)}(?!\w)"
        return bool(prompt.function or re.search(use, f"{prompt.raw} {test.as_written()}"))


def _conversation(test: Test) -> str:
    return str(test.metadata.get("conversationId", ""))


def _turn(prompt: str, output: Any) -> dict[str, Any]:
    try:
        messages = json.loads(prompt)
        return {"prompt": messages, "input": messages[-1]["content"], "output": output}
    except (ValueError, LookupError, TypeError):
        return {"prompt": prompt, "input": prompt, "output": output}
