"""Chromium against the real processes."""

import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from tests.factories import OutageFactory, PersonFactory, UserFactory
from tests.support.governance import World, serving
from tests.support.waiting import eventually

PASSWORD = "a password for tests"


@pytest.fixture(scope="module")
def stack(stacks):
    with stacks(web=2) as stack:
        with stack.orm():
            World()
            PersonFactory(username="colleague", tenant="acme", role="owner")
            for user in User.objects.all():
                user.set_password(PASSWORD)
                user.save()
        yield stack


@pytest.fixture
def sign_in(browser):
    """Gives each person a browser of their own, which must meet no script error and no other host."""
    faults, contexts = [], []

    def sign_in(stack, name, **options):
        contexts.append(browser.new_context(base_url=stack.url, **{"locale": "en-US"} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(stack.url) or faults.append(request.url))
        page.goto("/")
        page.fill("[name=username]", name)
        page.fill("[name=password]", PASSWORD)
        page.click("#login-form button")
        page.wait_for_url("/admin/")
        return page

    expect.set_options(timeout=20_000)
    yield sign_in
    for context in contexts:
        context.close()
    assert faults == []


def press(page, *labels):
    for label in labels:
        with page.expect_navigation():
            page.locator(".console .button", has_text=re.compile(f"^{label}$")).first.click()


def set_slots(page, resource, count):
    page.goto(f"/admin/resources/{resource}/edit/")
    page.get_by_label("Calls at once").fill(str(count))
    press(page, "Preview")


def test_an_owner_lowers_a_limit_under_load_and_the_next_decision_obeys(stack, sign_in):
    callers = stack.callers(stack.key("globex"))
    stop, granted = threading.Event(), []

    def load(api):
        while not stop.wait(0.02):
            reply = api.admit("globex-api", maxWaitMs=0)
            granted.append(reply["decision"] == "ADMIT")
            if reply["decision"] == "ADMIT":
                api.act(reply, "complete")

    page = sign_in(stack, "outsider")
    held = [callers[0].admit("globex-api") for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, api) for api in callers]
        try:
            eventually(lambda: sum(granted) > 5)
            set_slots(page, "globex-api", 2)
            expect(page.get_by_text(re.compile("[1-3] running above the new limit of 2"))).to_be_visible()
            assert all(granted)
            press(page, "Save")
            assert [api.admit("globex-api", maxWaitMs=0)["decision"] for api in callers] == ["DEFER", "DEFER"]
        finally:
            stop.set()
    assert [each.result() for each in loads] == [None, None]
    expect(page.locator(".figures")).to_contain_text("Full")
    assert [callers[1].act(each, "complete")["state"] for each in held] == ["COMPLETED"] * 3
    expect(page.locator(".figures")).to_contain_text("Available")  # with no reload


def test_a_change_is_approved_by_a_second_person_and_rolled_back(stack, sign_in):
    api = stack.caller(stack.key("acme"))
    author, colleague = sign_in(stack, "owner"), sign_in(stack, "colleague")

    def approve():
        colleague.goto("/admin/")
        colleague.locator("section", has_text="Changes to approve").locator("td a").click()
        colleague.get_by_label("Reason").press("Enter")  # decides nothing
        press(colleague, "Approve")

    set_slots(author, "acme-vault", 7)
    author.get_by_label("Reason").fill("Month end")
    press(author, "Send for approval")
    assert api.resource("acme-vault")["available"] == 2
    approve()
    assert api.resource("acme-vault")["available"] == 7
    author.reload()
    expect(author.locator("dl")).to_contain_text("colleague")
    press(author, "Roll back", "Send for approval")
    approve()
    assert api.resource("acme-vault")["available"] == 2


def test_a_sheet_is_imported_in_portuguese(stack, sign_in):
    page = sign_in(stack, "admin", locale="pt-BR", timezone_id="America/Sao_Paulo")
    page.get_by_text("Definir limites").click()
    page.get_by_role("link", name="Recursos").first.click()
    press(page, "Importar")
    sheet = "Recursos de 2027;;\r\n\r\nID;Type;cost.perRequest\r\nimportado;api;0,015\r\n".encode("utf-8-sig")
    page.set_input_files("[type=file]", {"name": "planilha.csv", "mimeType": "text/csv", "buffer": sheet})
    press(page, "Pré-visualizar")
    expect(page.locator("table")).to_contain_text("0,015")
    press(page, "Salvar")
    expect(page.locator("footer")).to_contain_text("America/Sao_Paulo")
    with stack.orm():
        assert serving("resource", "importado").cost.per_request == "0.015"


def test_rows_are_added_and_removed_with_suggestions_from_what_one_may_see(stack, sign_in):
    page = sign_in(stack, "owner")
    page.goto("/admin/capabilities/_add/")
    page.fill("[name=id]", "two-steps")
    for index, resource in enumerate(["shared-api", "acme-api", "acme-vault"]):
        if index:
            page.locator("[data-rows=resources] > [data-add-row]").click()
        page.fill(f"[name='resources[{index}].resourceId']", resource)
    page.get_by_role("button", name="Remove").nth(1).click()
    typed = page.locator("[name='resources[0].resourceId']")
    typed.fill("-api")
    expect(typed.locator("+ datalist option")).to_have_text(["acme-api", "shared-api"])
    typed.fill("shared-api")
    press(page, "Preview", "Save")
    with stack.orm():
        needs = serving("capability", "two-steps").resources
    assert [each.resource_id for each in needs] == ["shared-api", "acme-vault"]


def test_a_first_visit_leads_to_a_first_call(new_stack, sign_in):
    stack = new_stack()
    with stack.orm():
        UserFactory(username="admin", password=PASSWORD, superuser=True)
    page = sign_in(stack, "admin")
    press(page, "Add a tenant")
    page.fill("[name=id]", "first")
    press(page, "Preview", "Save", "Add a resource")
    page.fill("[name=id]", "model")
    page.get_by_label("Price", exact=True).first.check()
    price = page.get_by_label("A million input tokens").first
    expect(price).to_be_hidden()
    page.get_by_label("Type").select_option("Language model")
    price.fill("$3")
    assert page.locator("main :is(input, select):visible").count() <= 12
    press(page, "Preview", "Save", "Add a budget")
    page.fill("[name=id]", "monthly")
    page.fill("[name=limit]", "100")
    press(page, "Preview", "Save", "Create a key", "Create the key")
    example = ["sh", "-ec", page.locator("pre").last.inner_text()]
    ran = subprocess.run(
        example, env={"PATH": os.environ["PATH"]}, capture_output=True, check=True, timeout=60
    )
    admitted, completed = map(json.loads, ran.stdout.splitlines())
    assert (admitted["decision"], completed["state"]) == ("ADMIT", "COMPLETED")
    page.goto("/admin/")
    expect(page.locator("section", has_text="Latest admissions")).to_contain_text("model")


def test_a_huge_charge_reaches_a_shared_budget_once_it_is_confirmed(new_stack, sign_in):
    stack = new_stack(celery=True)
    with stack.orm():
        UserFactory(username="admin", password=PASSWORD, superuser=True)
    stack.apply(
        {
            "tenants": [{"id": "acme"}, {"id": "globex"}],
            "resources": [{"id": "api", "type": "API", "cost": {"perRequest": "0.01"}}],
            "budgets": [{"id": "everyone", "limit": "100"}],
        }
    )
    careless, bystander = (stack.caller(stack.key(each)) for each in ("acme", "globex"))
    careless.act(careless.admit("api"), "complete", usage=[{"cost": "5000"}])
    page = sign_in(stack, "admin")
    item = page.get_by_role("link", name="Charges of acme are far beyond what was granted").first
    eventually(lambda: page.goto("/admin/attention/") and item.count())
    item.click()
    expect(page.get_by_text("4999.99 USD").first).to_be_visible()
    press(page, "Confirm the charges")
    expect(page.get_by_text("may stop other tenants' work")).to_be_visible()
    assert bystander.admit("api")["decision"] == "ADMIT"
    page.get_by_label("Reason").fill("It is on the invoice")
    press(page, "Confirm the charges")
    expect(page.get_by_text("It is on the invoice").first).to_be_visible()
    assert bystander.admit("api")["reason"] == "BUDGET_EXCEEDED"


@pytest.mark.parametrize(
    ("path", "name", "keys"), [("usage/_book", "at", "12152026"), ("audit", "from", "1215")]
)
def test_a_partly_typed_date_is_not_sent_as_empty(stack, sign_in, path, name, keys):
    page = sign_in(stack, "admin")
    page.goto(f"/admin/{path}/")
    page.evaluate("isSent = false; addEventListener('submit', (each) => isSent = !each.defaultPrevented)")
    date = page.locator(f"[name={name}]")
    if path == "audit":
        page.get_by_role("button", name="Filter and sort").click()
    date.click(position={"x": 15, "y": 15})
    date.press_sequentially(keys)
    page.locator("main form", has=date).locator("button:visible").first.click()
    assert page.evaluate("window.isSent") is False
    expect(date).to_be_focused()


def test_figures_that_are_not_refreshed_say_why(stack, sign_in):
    page = sign_in(stack, "admin")
    notice = page.locator(".staleness")
    page.locator("#live a").first.hover()
    expect(notice).to_contain_text("Not refreshing")
    page.context.clear_cookies()
    page.mouse.move(0, 0)
    expect(notice).to_contain_text("your session has ended")


def test_a_list_is_sorted_ticked_and_acted_on_from_a_phone(stack, sign_in):
    with stack.orm():
        for name in ("phone-1", "phone-2"):
            OutageFactory(tenant="acme", object_id=name)
    page = sign_in(stack, "owner", viewport={"width": 390, "height": 800})
    page.goto("/admin/attention/?q=phone")
    page.get_by_role("button", name="Filter and sort").click()
    page.get_by_label("Sort by").select_option("since")
    page.get_by_role("button", name="Apply Filters").click()
    expect(page.locator("#result_list td a")).to_have_text(
        ["phone-1 is unavailable", "phone-2 is unavailable"]
    )
    assert page.evaluate("document.querySelector('.scroll').scrollWidth <= innerWidth")

    page.evaluate("result_list.dataset.old = ''")
    expect(page.locator("[data-old]")).to_have_count(0)  # ticks must work in a refreshed table
    page.get_by_text("Select all rows").click()
    expect(page.locator(".staleness")).to_contain_text("Not refreshing")
    for button in page.locator(".ticked button").all():
        expect(button).to_be_in_viewport(ratio=1)
    press(page, "Acknowledge")
    expect(page.get_by_text("Done: 2 of 2.")).to_be_visible()


def test_a_phone_shows_the_buttons_of_a_table_that_is_no_list(stack, sign_in):
    page = sign_in(stack, "admin", viewport={"width": 390, "height": 800})
    page.goto("/admin/resources/acme-api/")
    box = page.locator("td").get_by_role("link", name="Raise").first.bounding_box()
    assert box["x"] + box["width"] <= 390
    expect(page.locator("td[data-label$=Available]").first).to_be_visible()


def test_a_refresh_leaves_a_wide_list_where_it_was_scrolled_to(stack, sign_in):
    with stack.orm():
        OutageFactory(tenant="acme", object_id="wide")
    page = sign_in(stack, "owner", viewport={"width": 1024, "height": 800})
    page.goto("/admin/attention/?q=wide")
    page.add_style_tag(content="#result_list { min-width: 1500px }")
    page.evaluate("result_list.parentElement.scrollLeft = 200; result_list.dataset.old = ''")
    expect(page.locator("[data-old]")).to_have_count(0)
    assert page.evaluate("result_list.parentElement.scrollLeft") == 200
