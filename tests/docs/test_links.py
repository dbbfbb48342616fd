import re

import pytest

from tests.docs.manual import PAGES, ROOT, name_of, prose, text_of


def links(page):
    return [each for each in re.findall(r"\]\(([^)\s]+)\)", prose(text_of(page))) if "://" not in each]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_path_of_the_project_that_is_named_exists(page):
    folders = "apps|benchmarks|capacity_platform|chaos|client|docker|examples|monitoring|scripts|tests"
    named = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]*", text_of(page))
    assert [each for each in named if not (ROOT / each.rstrip(".")).exists()] == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/index.md"
    assert {index.parent / link for link in links(index)} == set(PAGES[2:]) - {index}


def test_every_page_that_the_code_names_exists():
    folders = ["apps", "benchmarks", "capacity_platform", "client", "examples", "monitoring", "templates"]
    files = (each for folder in folders for each in (ROOT / folder).rglob("*.*"))
    texts = (text_of(each) for each in files if each.suffix in (".py", ".html", ".yaml", ".po", ".sh"))
    named = {link for text in texts for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", text)}
    assert named
    assert [link for link in named if not leads_somewhere(ROOT / "README.md", link)] == []
