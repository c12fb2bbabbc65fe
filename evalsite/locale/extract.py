"""Brings each catalogue in line with the source's messages, and compiles it: `make messages`."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from grading import registry

LOCALE = Path(__file__).parent
ROOT = LOCALE.parents[1]
_MAKE_MESSAGES = ("makemessages", "--all", "--no-location", "--no-wrap", "--no-obsolete")
_NOT_LANGUAGES = ("formats", "__pycache__")
_DATE = re.compile(r'^"POT-Creation-Date: .*\n', re.MULTILINE)


def updated_catalogues() -> dict[Path, str]:
    """What each .po file should hold. It is worked out in a copy of the source."""
    with TemporaryDirectory() as name:
        copy = Path(name)
        ignored = shutil.ignore_patterns("__pycache__", "locale")
        for folder in ("evalsite", "templates"):
            shutil.copytree(ROOT / folder, copy / folder, ignore=ignored)
        shutil.copytree(LOCALE, copy / "locale", ignore=shutil.ignore_patterns(*_NOT_LANGUAGES))
        calls = (f"gettext({json.dumps(text, ensure_ascii=False)})\n" for text in _declared_texts())
        (copy / "grading.py").write_text("".join(calls), encoding="utf-8")
        # With settings, Django would write to LOCALE_PATHS.
        env = os.environ | {"DJANGO_SETTINGS_MODULE": ""}
        command = [sys.executable, "-m", "django", *_MAKE_MESSAGES]
        subprocess.run(command, cwd=copy, env=env, check=True)
        return {
            LOCALE / path.relative_to(copy / "locale"): _DATE.sub("", path.read_text("utf-8"))
            for path in copy.rglob("django.po")
        }


def _declared_texts() -> Iterator[str]:
    """Pages translate these, but `grading` knows nothing of Django and cannot mark them."""
    for declaration in registry.declarations():
        yield declaration.must
        for parameter in declaration.parameters.values():
            yield from filter(None, (parameter.title, parameter.help))


if __name__ == "__main__":
    for po, text in updated_catalogues().items():
        po.write_text(text, encoding="utf-8")
        mo = po.with_suffix(".mo")
        subprocess.run(["msgfmt", "--check-format", "--statistics", "-o", mo, po], check=True)
