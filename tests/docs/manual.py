"""The manual's pages, as Markdown reads them."""

import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

every_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


@cache
def tokens_of(path):
    blocks = MarkdownIt("commonmark").enable("table").parse(path.read_text("utf-8"))
    return [each for block in blocks for each in (block, *(block.children or ()))]


def blocks_of(path, *languages):
    fences = (token for token in tokens_of(path) if token.type == "fence")
    return [fence for fence in fences if fence.info in languages]


def code_of(path):
    """Each span of code, and each line of a block."""
    kinds = ("code_inline", "code_block", "fence")
    texts = (token.content for token in tokens_of(path) if token.type in kinds)
    return [line for text in texts for line in text.replace("\\\n", " ").splitlines()]


def links_of(path):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens_of(path))
    return [target for target in targets if target and not re.match(r"\w+:", target)]


def anchors_of(path):
    """As GitHub makes them."""
    tokens = tokens_of(path)
    titles = (tokens[at + 1].content for at, it in enumerate(tokens) if it.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
