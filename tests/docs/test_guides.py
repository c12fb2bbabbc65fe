"""The guides' commands are run as written, and print what the guides show."""

import os
import re
import shlex
import subprocess

import httpx
import pytest

from tests.docs.manual import ROOT, blocks_of
from tests.fixtures.installation import EVALSITE


@pytest.mark.parametrize("name", ["start.md", "engineers.md"])
def test_a_guide_can_be_followed(installation, name):
    installation.env["PATH"] = f"{EVALSITE.parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for block in blocks_of(ROOT / "docs" / name, "sh", "text"):
        if block.info == "text":
            assert re.search(".*".join(map(re.escape, block.content.split("…\n"))), printed, re.S)
        elif "pip install" not in block.content:
            printed = "".join(follow(line, installation) for line in block.content.splitlines())
    assert installation.folder.name != "work", "The guide never reached its `cd`."


def follow(line, installation):
    words = shlex.split(line, comments=True)
    if words[0] == "cd":
        installation.folder /= words[1]
        return ""
    if words == ["evalsite", "view"]:
        server = installation.serve(command="view", env={"WEB_CONCURRENCY": "1"})
        assert "Thank you." in httpx.get(server.link, follow_redirects=True).text
        return server.output()
    done = subprocess.run(
        words, cwd=installation.folder, env=installation.env, capture_output=True, text=True
    )
    stated = re.search(r"# Exits (\d+)", line)
    assert done.returncode == (int(stated[1]) if stated else 0), done.stdout + done.stderr
    return done.stdout
