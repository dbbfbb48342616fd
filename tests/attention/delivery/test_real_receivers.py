"""Receivers that are set up in the admin: a real SMTP server, and a webhook over HTTPS."""

import email
import email.policy
import re
import ssl
from ipaddress import ip_network

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook

from apps.attention.models import Item, Receiver
from tests.attention.delivery.test_sending import outcomes
from tests.console.scene import Visitor
from tests.factories import EventFactory
from tests.support.programs import certificate, free_port


class Mailbox:
    """It takes mail only over TLS, from someone who has signed in."""

    def __init__(self, own):
        self.mail, self.refusal, self.port = [], None, free_port()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*own)
        self.server = Controller(
            self,
            "127.0.0.1",
            self.port,
            tls_context=context,
            require_starttls=True,
            auth_required=True,
            authenticator=lambda *given: AuthResult(success=given[-1].password == b"hunter2", handled=False),
        )

    async def handle_DATA(self, _server, _session, envelope):
        if self.refusal:
            return self.refusal
        self.mail.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
        )
        return "250 OK"

    def add_channel(self, password="hunter2", **typed):
        url = f"mailtos://bot:{password}@localhost:{self.port}/?from=bot@acme.invalid&to=duty@acme.invalid"
        Visitor("admin").open("/admin/channels/_add/").press("", typed, name="mail", url=url)
        return Receiver.objects.get()


@pytest.fixture
def mailbox(tmp_path, monkeypatch):
    own = certificate(tmp_path, "localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(own.path))
    box = Mailbox(own)
    box.server.start()
    yield box
    box.server.stop()


def test_an_item_is_mailed_once_in_the_channels_language_after_the_server_put_it_off(desk, mailbox):
    channel, mailbox.refusal = mailbox.add_channel(language="pt-br"), "451 Try again later"
    desk.spend("globex", "600")
    desk.deliver()
    assert (outcomes(channel), mailbox.mail) == (["NOT_SENT"], [])
    mailbox.refusal = None
    for _ in range(2):
        desk.end_rests()
        desk.deliver()
    [(recipients, message)] = mailbox.mail
    assert (recipients, message["Subject"]) == (["duty@acme.invalid"], "Aviso: O orçamento cap passou de 80%")
    assert f"/admin/attention/{Item.objects.get().pk}/" in message.get_body(["plain"]).get_content()


@pytest.mark.parametrize("fault", ["password", "certificate"])
def test_no_mail_is_counted_as_sent_with_a_wrong_password_or_certificate(desk, mailbox, monkeypatch, fault):
    if fault == "certificate":
        monkeypatch.delenv("SSL_CERT_FILE")
    channel = mailbox.add_channel("wrong" if fault == "password" else "hunter2")
    desk.spend("globex", "600")
    desk.deliver()
    assert (outcomes(channel), mailbox.mail) == (["NOT_SENT"], [])


def test_an_https_receiver_verifies_an_event_with_the_secret_that_the_page_showed(
    desk, listen, tmp_path, monkeypatch, settings
):
    own = certificate(tmp_path, "localhost")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(own.path))
    settings.WEBHOOK_NETWORKS = [ip_network("127.0.0.1/32")]
    receiver, owner = listen(certificate=own), Visitor("owner").open("/admin/webhooks/_add/")
    owner.press(name="hook", url=f"https://localhost:{receiver.port}/hook")
    [secret] = set(re.findall(r"whsec_\S+", owner.text))
    EventFactory(data={"budgetId": "cap"})
    desk.deliver()
    [(headers, body)] = receiver.accepted
    assert Webhook(secret).verify(body, headers)["data"]["budgetId"] == "cap"
    assert "HTTP 200" in owner.open(f"/admin/webhooks/{Receiver.objects.get().pk}/").text
