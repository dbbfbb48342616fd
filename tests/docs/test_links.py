import re

import pytest

from tests.docs.manual import PAGES, ROOT, prose, text_of


def links(page):
    return [each for each in re.findall(r"\]\(([^)\s]+)\)", prose(text_of(page))) if "://" not in each]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_path_of_the_project_that_is_named_exists(page):
    folders = "apps|benchmarks|capacity_platform|chaos|client|docker|examples|monitoring|scripts|tests"
    named = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]*", text_of(page))
    assert [each for each in named if "SECTION" not in each and not (ROOT / each.rstrip(".")).exists()] == []


def test_the_readme_leads_to_every_page():
    assert {ROOT / link for link in links(PAGES[0])} >= set(PAGES[1:])
