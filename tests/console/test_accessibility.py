"""Every page under axe-core, the keyboard alone, and small screens: Chromium against the real processes."""
# ruff: noqa: F811

from pathlib import Path

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from apps.admission.turn import process
from tests.console.rules import rules
from tests.console.scene import Scene
from tests.console.test_in_a_browser import PASSWORD, press, sign_in  # noqa: F401
from tests.support.governance import World

AXE = Path(__file__).with_name("axe") / "node_modules" / "axe-core" / "axe.min.js"
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
FOCUSED_TEXT = """((each) => (each.labels?.[0] ?? each).innerText.slice(0, 40))(document.activeElement)"""
CHECK = """async () => {
  for (const each of document.querySelectorAll("main details")) each.open = true;
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  const found = violations.map((each) => `${each.id}: ${each.nodes[0].html.slice(0, 200)}`);
  return document.documentElement.scrollWidth > innerWidth ? [...found, "wider than the screen"] : found;
}"""


@pytest.fixture(scope="module")
def stack(stacks):
    with stacks() as stack:
        with stack.orm():
            try:
                stack.scene = Scene(World())
                stack.rules = rules(stack.scene)
            finally:
                process.stop()
            admin = User.objects.get(username="admin")
            admin.set_password(PASSWORD)
            admin.save()
        yield stack


def faults_on(page):
    assert AXE.exists(), "axe-core is missing. Run scripts/install-test-programs.sh, as `make test` does."
    page.wait_for_selector("html:not([x-cloak])")
    page.evaluate("window.isInUse = () => true")  # or a live refresh would replace what is being checked
    page.evaluate(AXE.read_text())
    return page.evaluate(CHECK)


@pytest.mark.timeout(600)
def test_every_page_passes_axe(stack, sign_in):
    """Pages take turns between two looks, since all are made of the same few blocks."""
    looks = [
        sign_in(stack, "admin", viewport=LAPTOP),
        sign_in(stack, "admin", viewport=PHONE, color_scheme="dark", locale="pt-BR"),
    ]
    addresses = [
        each.address for each in stack.rules if "export" not in each.route and each.route != "suggest"
    ]
    visits = [(looks[index % 2], address) for index, address in enumerate(dict.fromkeys(addresses))]
    found = {}
    for page, address in [(looks[1], "/admin/"), *visits]:
        page.goto(address)
        found |= dict.fromkeys(faults_on(page), address)
    for page in looks:
        page.goto("/admin/budgets/_add/")
        for typed in ("not an id", "new"):  # its errors, then its preview
            page.fill("[name=id]", typed)
            page.fill("[name=limit]", "5")
            with page.expect_navigation():
                page.click("[value=preview]")
            found |= dict.fromkeys(faults_on(page), typed)
    assert not found, "\n".join(f"{address} {fault}" for fault, address in found.items())


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_sign_in_page_passes_axe(stack, sign_in, scheme):
    page = sign_in(stack, "admin", color_scheme=scheme)
    page.context.clear_cookies()
    page.goto("/admin/")
    assert faults_on(page) == []


def test_axe_finds_a_fault_that_is_planted(stack, sign_in):
    page = sign_in(stack, "admin")
    page.goto("/admin/try/")
    page.evaluate("document.querySelector('label').remove()")
    assert [each.partition(":")[0] for each in faults_on(page)] == ["label"]


def tab_to(page, text):
    for _ in range(100):
        page.keyboard.press("Tab")
        if text in page.evaluate(FOCUSED_TEXT):
            return
    pytest.fail(f"The Tab key never reaches {text}")


def test_a_limit_is_changed_and_its_owner_signs_out_by_keyboard_alone(stack, sign_in):
    page = sign_in(stack, "admin", viewport=LAPTOP)

    def follow(*texts):
        for text in texts:
            tab_to(page, text)
            with page.expect_navigation():
                page.keyboard.press("Enter")
            page.wait_for_selector("html:not([x-cloak])")

    def unfold(text):
        tab_to(page, text)
        page.keyboard.press("Enter")

    page.wait_for_selector("html:not([x-cloak])")
    unfold("Set limits")
    follow("Resources")
    unfold("Skip to the content")
    follow("globex-api")
    page.goto(f"{page.url}edit/")
    unfold("More settings")
    tab_to(page, "SLA")
    page.keyboard.type("Gold")
    follow("Preview", "Save")
    expect(page.locator("dl").last).to_contain_text("Gold")
    unfold("account_circle")
    follow("Log out")
    expect(page.locator("#login-form")).to_be_visible()


@pytest.mark.parametrize("locale", ["en-US", "pt-BR"])
def test_the_sidebar_fits_a_laptop_whichever_group_is_open(stack, sign_in, locale):
    page = sign_in(stack, "admin", viewport=LAPTOP, locale=locale)
    groups = page.locator(".console-sidebar .groups")
    for group in groups.locator("details").all()[::-1]:
        group.locator("summary").click()
        expect(group.locator("a").last).to_be_in_viewport()
        assert groups.evaluate("(each) => each.scrollHeight <= each.clientHeight")


def test_a_live_refresh_keeps_a_table_scrolled_and_brings_a_plans_buttons_up_to_date(stack, sign_in):
    page, plan = (
        sign_in(stack, "admin", viewport=PHONE),
        next(each for each in stack.rules if each.route == "plan"),
    )
    page.goto(plan.address)
    table = page.locator("#live .scroll:has(table)").first
    table.evaluate("(each) => { each.scrollLeft = 40; each.dataset.old = 1; }")
    buttons = page.locator(".console-header .actions")
    expect(buttons).to_contain_text("Pause")
    other = sign_in(stack, "admin")
    other.goto(plan.address)
    press(other, "Pause", "Pause")
    expect(buttons).to_contain_text("Resume")
    expect(page.locator("[data-old]")).to_have_count(0)
    assert table.evaluate("(each) => each.scrollLeft") == 40
