"""Webhooks and channels, from their form to their log."""

import re

from standardwebhooks import Webhook

from tests.console.scene import Visitor


def test_a_webhook_is_added_tested_and_replayed_and_its_secret_is_shown_once(desk, listen):
    listener = listen(status=503)
    owner = Visitor("owner").open("/admin/webhooks/_add/").press(name="Ledger", url=listener.url)
    assert "This is a private address." in owner.text

    admin = Visitor("admin").open("/admin/webhooks/_add/")
    admin.press(name="Ledger", url=listener.url, types="BUDGET_WARNING")
    [secret] = re.findall(r"whsec_\S+", admin.text)
    address = next(link for link in admin.page.links if re.fullmatch(r"/admin/webhooks/\d+/", link))
    admin.open(address).press()
    desk.deliver()
    assert "Failing HTTP 503" in admin.open(address).text
    assert secret not in admin.response.text

    listener.status = 200
    assert "Queued to be sent again: 1." in admin.open(f"{address}replay/").press().text
    desk.deliver()
    [(headers, body)] = listener.accepted
    assert Webhook(secret).verify(body, headers)["type"] == "capacity.TEST"
    assert "Delivered 2 HTTP 200" in admin.open(address).text


def test_a_channels_address_is_never_shown_and_outlives_an_edit(desk, listen):
    listener = listen()
    admin = Visitor("admin").open("/admin/channels/_add/")
    address = admin.press(name="On call", url=f"json://127.0.0.1:{listener.port}/s3cret").address
    assert "s3cret" not in admin.response.text + admin.open(f"{address}edit/").response.text
    admin.press(language="pt-br").press()
    desk.deliver()
    assert [each["message"] for each in listener.bodies] == ["Este canal funciona."]
    assert "s3cret" not in admin.client.get("/admin/audit/_export/").getvalue().decode()
