"""A test's `assert`, compiled and checked. Each distinct assertion is done once."""

from __future__ import annotations

from typing import Any

import msgspec

from evalsite.configs import files
from evalsite.configs.library import PLACEMENT_KEYS, takes
from evalsite.configs.plan import Place
from evalsite.configs.providers import read_named_provider
from evalsite.configs.reader import Reader, names_file
from grading.assertions import SHARED_KEYS, Assertion, compile_assertion
from grading.errors import CheckError
from grading.values import static_fault

MAX_ASSERTIONS = 900  # In one test, counting the members of groups.
_REMEMBERED = 4096


class AssertionLists:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.known: dict[bytes, Assertion] = {}

    def read(self, value: Any, place: Place) -> list[Assertion]:
        assertions = []
        for spec, holder, index in self._specs(value, place, 0):
            try:
                key = msgspec.json.encode(spec)
            except UnicodeEncodeError:
                key = ascii(spec).encode()
            if (assertion := self.known.get(key)) is None:
                at = self.reader.place(holder, index, place)
                try:
                    assertion = compile_assertion(self._stored(spec, at))
                except CheckError as error:
                    if self.reader.runs_scripts:  # Else only the config's keys are wanted.
                        self.reader.record(error, at)
                    continue
                if self._is_sound(assertion, spec, at):
                    if len(self.known) >= _REMEMBERED:
                        self.known.clear()
                    self.known[key] = assertion
            assertions.append(assertion)
        return assertions

    def read_untrusted(self, value: Any, place: Place) -> list[Assertion]:
        """A dataset's own. Nothing that they name is opened."""
        specs = value if isinstance(value, list) else [value]
        assertions = [
            compile_assertion({**spec, "untrusted": True} if isinstance(spec, dict) else spec)
            for spec in specs[: MAX_ASSERTIONS + 1]
        ]
        for assertion in assertions:
            self._is_sound_untrusted(assertion, place)
        return assertions

    def _is_sound_untrusted(self, assertion: Assertion, place: Place) -> bool:
        fault = next((each.fault for each in assertion.walk() if each.fault), None)
        if fault := fault or static_fault(assertion, self.reader.environment):
            self.reader.fault(place, fault)
        return not fault

    def _specs(self, value: Any, place: Place, depth: int) -> list[tuple[Any, Any, int]]:
        """Each assertion, with the list that it is written in. Files and lists are opened out."""
        specs = []
        items = value if isinstance(value, list) else [value]
        for index, item in enumerate(items):
            if isinstance(item, dict) or depth >= files.MAX_FILE_DEPTH:
                specs.append((item, items, index))
            elif isinstance(item, list):  # An alias of a list, used as an item.
                specs += self._specs(item, place, depth + 1)
            elif names_file(item) and item.lower().endswith(files.DATA_ENDINGS):
                with self.reader.at(self.reader.place(items, index, place)):
                    for path in self.reader.find(item):
                        specs += self._specs(self.reader.data(path), place, depth + 1)
            else:
                specs.append((item, items, index))
            if len(specs) > MAX_ASSERTIONS:
                break
        return specs

    def _stored(self, spec: Any, place: Place) -> Any:
        """The assertion with its judge read in, and with no key."""
        if not isinstance(spec, dict):
            return spec
        reader, stored = self.reader, dict(spec)
        if spec.get("type") == "rubric":
            known = ("type", "value", *PLACEMENT_KEYS)
            for name in spec.keys() - known:
                reader.unknown_key(reader.place(spec, name, place), name, "a rubric", known)
            return reader.borrowings.assertion(spec)
        if spec.get("provider") is not None:
            at = reader.place(spec, "provider", place)
            stored["provider"] = read_named_provider(spec["provider"], at, reader)
        config = spec.get("config")
        if (
            isinstance(config, dict)
            and isinstance(config.get("judges"), list)
            and takes(spec, "judges")
        ):
            seats = reader.entries(config["judges"], place)
            panel = [read_named_provider(seat, at, reader) for seat, at in seats]
            stored["config"] = config | {"judges": panel}
        if isinstance(spec.get("assert"), list):
            members = self._specs(spec["assert"], place, files.MAX_FILE_DEPTH - 1)
            stored["assert"] = [
                self._stored(member, reader.place(holder, index, place))
                for member, holder, index in members
            ]
        return stored

    def _is_sound(self, assertion: Assertion, spec: Any, place: Place) -> bool:
        reader = self.reader
        if isinstance(spec, dict) and spec.get("type") == "rubric":
            return self._is_sound_untrusted(assertion, place)
        if fault := assertion.fault:
            reader.fault(place, fault)
            return False
        known = [*SHARED_KEYS, *(assertion.declaration.parameters if assertion.declaration else ())]
        for name in assertion.unknown_keys():
            at = reader.place(spec, name, place)
            reader.unknown_key(at, name, f"the assertion {assertion.type}", known)
        sound = True
        if assertion.members:
            written = self._specs(spec["assert"], place, files.MAX_FILE_DEPTH - 1)
            for member, (member_spec, holder, index) in zip(
                assertion.members, written, strict=True
            ):
                sound &= self._is_sound(member, member_spec, reader.place(holder, index, place))
        if sound and (fault := static_fault(assertion, reader.environment) or ""):
            reader.fault(place, fault)
        return sound and not fault
