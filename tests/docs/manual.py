"""The manual's pages, and what is in them."""

import re
from pathlib import Path

from scripts.reference.markdown import NOTICE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
WRITTEN = [each for each in PAGES if not each.read_text(encoding="utf-8").startswith(NOTICE)]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(text, *languages):
    """Each fenced block in these languages, as (language, code)."""
    return [each for each in _BLOCK.findall(text) if each[0] in languages]


def prose(text):
    return _BLOCK.sub("", text)


def section(page, heading):
    return re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", text_of(page), re.DOTALL | re.MULTILINE)[1]


def name_of(page):
    return str(page.relative_to(ROOT))
