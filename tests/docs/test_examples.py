"""The manual's examples, run as they are printed."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import call_command

from capacity_client import Client
from tests.docs.manual import WRITTEN, blocks, name_of, section, text_of


@pytest.fixture(scope="module")
def running(stacks):
    with stacks() as stack:
        yield stack


@pytest.fixture
def stack(running):
    yield running
    running.reset()


def configuration_in(page):
    return next(code for _, code in blocks(text_of(page), "yaml") if "streams:" not in code)


def abridged(actual, shown):
    """`actual`, cut down to what is shown of it. "…" stands for any value, or the rest of a list."""
    if shown == "…":
        return shown
    if isinstance(shown, dict) and isinstance(actual, dict):
        return {key: abridged(actual[key], shown[key]) for key in shown.keys() & actual.keys()}
    if isinstance(shown, list) and isinstance(actual, list):
        rest = [] if shown[-1:] == ["…"] else actual[len(shown) :]
        return [*map(abridged, actual, shown), *rest]
    return actual


def shell(stack, script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | stack.environment | {"PATH": path, "no_proxy": "127.0.0.1"}
    script = script.replace("http://127.0.0.1:8000", stack.url)
    return subprocess.check_output(["sh", "-ec", script], env=environment, cwd=folder, text=True)


def run_python(stack, code, **names):
    """What it printed, and the names that it left."""
    printed = []
    names |= {"url": stack.url, "print": lambda *values: printed.append(" ".join(map(str, values)))}
    exec(code, names)
    return printed, names


def readmes_script():
    return "".join(
        code if language == "sh" else f"python - <<'END'\n{code}END\n"
        for language, code in blocks(section("README.md", "Your first limit"), "sh", "python")
    )


def test_the_readmes_first_limit(stack, tmp_path):
    script = readmes_script()
    *_, balance, answer = shell(stack, script, tmp_path).splitlines()
    assert f"# {balance}\n" in script
    assert json.loads(answer)["decision"] == "ADMIT"


def test_the_tutorial_prints_what_it_shows_after_the_readme(stacks, tmp_path):
    files = {"yaml": "tutorial.yaml", "python": "agent.py"}
    text = text_of("docs/tutorial.md")
    script = "".join(
        f"cat > {files[language]} <<'END'\n{code}END\n" if language in files else code
        for language, code in blocks(text, "sh", *files)
    )
    shown = "".join(code for _, code in blocks(text, "text")).splitlines()
    with stacks(celery=True) as stack:
        shell(stack, readmes_script(), tmp_path)
        printed = shell(stack, script, tmp_path).splitlines()
    assert [line for line in printed if line.startswith(("Stopped", "$", "BUDGET_"))] == shown


@pytest.mark.parametrize(
    ("page", "configured_by", "role"),
    [
        ("call-over-http", "explanation/concepts", "planner"),
        ("run-a-plan", "how-to/run-a-plan", "planner"),
        ("sell-prepaid-usage", "how-to/sell-prepaid-usage", "admin"),
    ],
)
def test_calls_are_answered_as_shown(stack, page, configured_by, role):
    stack.apply(configuration_in(f"docs/{configured_by}.md"))
    caller, ids = stack.caller(stack.key("acme") if role == "planner" else stack.key(role=role)), {}
    examples = [code for _, code in blocks(text_of(f"docs/how-to/{page}.md"), "http", "json")]
    assert examples
    for call, shown in zip(examples[::2], map(json.loads, examples[1::2]), strict=True):
        line, _, body = re.sub(r"\{(\w+Id)\}", lambda name: ids[name[1]], call).partition("\n")
        answer = caller.request(*line.split(), body.encode() or None).json
        assert abridged(answer, shown) == shown, answer
        ids.update(answer.get("admissions", [answer])[0])


def test_the_python_example_of_a_plan_prints_what_its_comments_say(stack):
    page, called = "docs/how-to/run-a-plan.md", []
    stack.apply(configuration_in(page))
    ((_, code),) = blocks(text_of(page), "python")
    printed, _ = run_python(
        stack, code, key=stack.key("acme"), call_service=lambda resource, item: called.append(resource)
    )
    assert printed == re.findall(r"  # (.*)", code)
    assert called == ["compliance-api"] * 19


def test_the_plan_with_a_review_starts(stack):
    page = "docs/how-to/add-reviewers.md"
    stack.apply(configuration_in(page))
    ((_, code),) = blocks(text_of(page), "python")
    with Client(stack.url, stack.key("acme")) as client:
        plan = run_python(stack, code, client=client)[1]["plan"]
    assert plan.decision in ("ADMIT", "QUEUE")


def test_the_first_block_from_python_is_charged_the_pages_that_it_read(stack):
    stack.apply(configuration_in("docs/how-to/count-your-own-units.md") + "tenants: [{id: acme}]")
    code, key = blocks(text_of("docs/how-to/admit-from-python.md"), "python")[0][1], stack.key("acme")
    run_python(stack, code.replace('"http://127.0.0.1:8000"', "url"), key=key, read=list, document="abc")
    assert stack.caller(key).get("/api/v1/quotas/pages-a-month/balance").json["consumed"] == 3


def test_the_calls_that_edit_a_resource_succeed(stack, tmp_path):
    ((_, script),) = blocks(text_of("docs/how-to/automate-the-admin.md"), "sh")
    assert "Vendor cut our plan" in shell(stack, script, tmp_path)


OTHER_FILES = ("streams:", "upstreams:", "scrape_configs:", "groups:")
CONFIGURATIONS = [
    pytest.param(code, id=page.stem)
    for page in WRITTEN
    for _, code in blocks(text_of(page), "yaml")
    if not any(each in code for each in OTHER_FILES)
]


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_every_configuration_applies(db, tmp_path, configuration):
    (file := tmp_path / "example.yaml").write_text(configuration)
    call_command("apply", str(file), stdout=(printed := io.StringIO()))
    assert "Applied" in printed.getvalue()


@pytest.mark.parametrize("page", WRITTEN, ids=name_of)
def test_every_python_example_compiles(page):
    for _, code in blocks(text_of(page), "python"):
        compile(code, page.name, "exec")


def test_the_workload_gives_the_shares_that_are_stated(tmp_path):
    text, printed = section("docs/how-to/try-a-change.md", "Simulate a workload"), io.StringIO()
    (workload := tmp_path / "w.yaml").write_text(blocks(text, "yaml")[0][1])
    call_command("simulate", str(workload), "--baseline", "--json", stdout=printed)
    runs = map(json.loads, printed.getvalue().splitlines())
    shares = [tuple(f"{each:.0%}" for each in run["resources"][0]["shares"].values()) for run in runs]
    assert shares == re.findall(r"(\d+%)\sand\s(\d+%)", text)
