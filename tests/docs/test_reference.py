"""The generated reference is fresh and whole, and the written pages name only what exists."""

import re

import pytest
from django.urls import get_resolver

from apps.api import openapi
from apps.api.json_schemas import Schemas
from apps.api.meanings.codes import CODES
from apps.api.meanings.item_kinds import ITEM_KINDS
from apps.api.meanings.reasons import REASONS
from apps.api.planner.bodies import Ask, Renew
from apps.attention.event_types import EVENT_TYPES
from apps.attention.history import _EVENTS
from apps.gateway.upstreams.schema import UpstreamsFile
from apps.kernel.model.answers import Answer
from apps.kernel.model.plan_requests import Candidates, Claim, Replan
from apps.kernel.model.requests import Report
from apps.kernel.model.schema import Configuration
from apps.kernel.simulation.workload import Workload
from capacity_platform.settings.variables import VARIABLES
from scripts.reference import pages, shapes
from tests.docs.manual import ROOT, WRITTEN, blocks, name_of, prose, text_of

NOT_IN_THE_CODE = {"preStop", "POSTGRES_PASSWORD", "ChatAnthropic", "cap_ID_SECRET"}
GUIDES = [each for each in WRITTEN if each.name not in ("CHANGELOG.md", "performance.md")]


def source(*folders, without=()):
    files = (each for folder in folders for each in (ROOT / folder).rglob("*.py"))
    return "\n".join(text_of(each) for each in files if not set(without) & set(each.parts))


@pytest.fixture(scope="module")
def generated():
    return pages.pages()


@pytest.fixture(scope="module")
def words_in_use():
    lists = ("meanings", "event_types.py", "variables.py")
    return set(re.findall(r"\w+", source("apps", "capacity_platform", "client", without=lists)))


def test_the_reference_is_what_the_code_gives(generated):
    stale = [name for name, text in generated.items() if text_of(pages.FOLDER / name) != text]
    assert stale == [], "Run `make reference`."


@pytest.mark.parametrize(
    "shape", [Configuration, UpstreamsFile, Workload, Ask, Answer, Renew, Report, Candidates, Claim, Replan]
)
def test_every_field_has_a_description(shape):
    schemas = Schemas()
    components = schemas.fill(schemas.of(shape))
    fields = {
        f"{name}.{key}": each for name in components for key, each in components[name]["properties"].items()
    }
    assert [name for name, each in fields.items() if not shapes.meaning_of(each)] == []


def test_the_openapi_document_has_the_same_descriptions(generated):
    assert get_resolver().url_patterns
    schemas = openapi.document()["components"]["schemas"]
    [meaning] = {
        schemas[name]["properties"]["maxLeaseMs"]["description"]
        for name in ("Resource", "NewResource", "StoredResource", "ResourcePatch")
    }
    assert meaning.startswith("The longest lease")
    assert meaning in generated["configuration.md"]


def test_every_argument_of_a_command_has_help(generated):
    assert re.findall(r"^\| (.*) \|  \|$", generated["commands.md"], re.MULTILINE) == []


def test_every_variable_that_is_read_is_listed():
    named = set(re.findall(r'"(CAPACITY_[A-Z_]+)"', source("capacity_platform", without=["variables.py"])))
    assert len(named) > 10
    assert named <= set(VARIABLES)


def test_every_reason_that_the_kernel_gives_is_listed():
    given = set(re.findall(r'Verdict\(\s*"\w+",\s*"(\w+)"', source("apps/kernel")))
    assert len(given) > 15
    assert given - set(REASONS) == set()


def test_every_event_that_is_written_by_name_is_listed():
    written = set(re.findall(r'\bEvent\(\s*[\w.]+,\s*"(\w+)"', source("apps"))) | set(_EVENTS.values())
    assert len(written) > 12
    assert written - set(EVENT_TYPES) == set()


def test_every_listed_reason_code_and_kind_is_in_the_code(words_in_use):
    put_together = {f"{kind}_{ending}" for kind in ("QUOTA", "BUDGET") for ending in ("HELD", "FORECAST")}
    assert {*REASONS, *CODES, *ITEM_KINDS} - words_in_use - put_together == set()


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_every_name_in_a_written_page_exists(page, generated, words_in_use):
    """A name is code with a capital or an underscore in it, such as `maxWaitMs` or `LOAD_SHED`."""
    names = {each for each in re.findall(r"`(\w+)`", prose(text_of(page))) if re.search("[A-Z_]", each[1:])}
    known = words_in_use | set(re.findall(r"\w+", "".join(generated.values()) + source("examples")))
    unknown = {each for each in names - known if re.sub("([A-Z])", r"_\1", each).lower() not in known}
    assert {each for each in unknown if not each.startswith("capacity_")} <= NOT_IN_THE_CODE


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_every_command_in_an_example_takes_those_options(page, generated):
    sections = dict(
        re.findall(r"^## capacity (.*)\n((?:(?!## ).*\n)*)", generated["commands.md"], re.MULTILINE)
    )
    script = "".join(code for _, code in blocks(text_of(page), "sh"))
    for name, rest in re.findall(r"\bcapacity (key \w+|[\w-]+)([^#\n]*)", script):
        if name not in ("check", "migrate", "createsuperuser"):
            assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", sections[name])), name
