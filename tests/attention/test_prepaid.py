from apps.admission import top_ups
from apps.attention import remedies, wording
from apps.kernel.model.top_ups import TopUpRequest
from tests.console.scene import Visitor
from tests.factories import BudgetFactory


def test_a_low_balance_has_an_item_until_it_is_topped_up_from_there(desk):
    admin = desk.world.admin
    BudgetFactory(by=admin, id="wallet", tenant="*", labels={"project": "*"}, period="PREPAID")
    labels = {"project": "apollo"}
    top_ups.add(admin, "wallet", TopUpRequest(amount="100", tenant="acme", labels=labels))
    desk.spend("acme", "79.99", labels=labels)
    assert desk.sweep() == []
    desk.spend("acme", "15.01", labels=labels)
    [item] = desk.sweep()
    assert (item.alert, wording.say(item, item.title)) == (
        "BUDGET_WARNING",
        "The prepaid balance of wallet is low",
    )
    assert wording.say(item, item.summary).startswith("5.00 USD is left")
    assert [remedies.open_to(each, item) for each in (admin, desk.world.owner)] == [["topUp"], []]

    visitor = Visitor("admin").open(f"/admin/attention/{item.pk}/")
    [link] = {each for each in visitor.page.links if "topUp" in each}
    visitor.open(link)
    form = visitor.page.fields | {"amount": "10", "reason": "Invoice 7"}
    assert (form["tenant"], form["label.project"]) == (["acme"], ["apollo"])
    for _ in range(2):
        visitor.client.post(visitor.address, form)
    assert desk.sweep() == []
    for reader, sees in (("admin", True), ("teammate", True), ("outsider", False)):
        text = Visitor(reader).open("/admin/budgets/wallet/").text
        assert ("Invoice 7" in text, "$15.00" in text) == (sees, sees)
    assert "$15.00 left" in visitor.open("/admin/budgets/").text
    assert "Topped up" in visitor.open("/admin/audit/").text
    entry = next(
        each for each in visitor.page.links if each.rstrip("/").split("/")[-1].isdigit() and "/audit/" in each
    )
    assert "apollo" in visitor.open(entry).text
    for page in ("/admin/", "/admin/forecasts/", "/admin/budgets/wallet/edit/"):
        assert "wallet" in visitor.open(page).text


def test_the_form_refuses_a_top_up_in_the_viewers_language(desk):
    BudgetFactory(by=desk.world.admin, id="wallet", period="PREPAID")
    visitor = Visitor("admin", accept_language="pt-BR").open("/admin/budgets/wallet/top-up/")
    assert "Informe um valor acima de 0." in visitor.press(amount="0,00", reason="Fatura").text
    assert "Informe um horário no futuro." in visitor.press(amount="1", expiresAt="2020-01-01T10:00").text
