from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.utils import timezone
from django.utils.http import http_date
from standardwebhooks import Webhook, WebhookVerificationError

from apps.attention import retention
from apps.attention.delivery import receivers, sending
from apps.attention.models import Delivery, Receiver
from apps.audit.models import AuditRecord
from tests.factories import ChannelFactory, EventFactory, ItemFactory, RaiseRequestFactory, WebhookFactory
from tests.support.governance import refused
from tests.support.waiting import eventually


def outcomes(receiver):
    return [attempt["outcome"] for each in receiver.deliveries.all() for attempt in each.attempts]


def test_a_webhook_gets_its_own_events_from_its_creation_on_signed(desk, listen, settings):
    settings.WEBHOOK_NETWORKS = [ip_network("127.0.0.1/32")]
    listener = listen()
    EventFactory(data={"number": 0})
    webhook = WebhookFactory(url=listener.url, by=desk.world.owner, tenant="acme", types=("BUDGET_WARNING",))
    (
        EventFactory(data={"number": 1, "name_of": "Zoë"}),
        EventFactory(tenant="globex"),
        EventFactory(tenant=""),
        EventFactory(type="QUOTA_WARNING"),
    )
    desk.deliver()
    [(headers, body)] = listener.calls
    event = Webhook(webhook.secret).verify(body, headers)
    assert (event["data"], event["id"]) == ({"number": 1, "name_of": "Zoë"}, headers["webhook-id"])
    with pytest.raises(WebhookVerificationError):
        Webhook(webhook.secret).verify(body + b" ", headers)

    rotated = receivers.rotate(desk.world.owner, webhook)
    receivers.send_test(desk.world.owner, webhook)
    desk.deliver()
    for secret in {webhook.secret, rotated.secret}:
        assert Webhook(secret).verify(*reversed(listener.calls[1]))["type"] == "capacity.TEST"
    assert not AuditRecord.objects.filter(after__icontains="whsec_")


def test_failures_back_off_and_are_logged_then_given_up_and_replayed(desk, listen):
    webhook = WebhookFactory(url=(listener := listen(status=503)).url)
    EventFactory()
    rests = []
    for _ in range(4):
        desk.end_rests()
        desk.deliver()
        rests.append(Delivery.objects.get().due_at - timezone.now())
    desk.deliver()
    assert outcomes(webhook) == ["HTTP 503"] * 4
    assert rests[0] <= timedelta(seconds=1) < timedelta(seconds=4) < rests[3]

    Delivery.objects.update(queued_at=timezone.now() - timedelta(days=4))
    retention.prune()
    assert Delivery.objects.get().status == "FAILED"
    listener.status = 204
    assert receivers.replay(desk.world.admin, webhook) == 1
    desk.deliver()
    assert Delivery.objects.get().status == "DELIVERED"
    assert len({headers["webhook-id"] for headers, _body in listener.calls}) == 1


def test_a_message_that_is_always_refused_does_not_hold_up_the_rest(desk, listen):
    WebhookFactory(url=(listener := listen(status=lambda body: 400 if b"poison" in body else 200)).url)
    EventFactory(data={"poison": 1}), EventFactory(data={"number": 2})
    desk.deliver()
    Delivery.objects.filter(attempt_count=1).update(due_at=timezone.now() + timedelta(hours=1))
    Receiver.objects.update(not_before=timezone.now())
    desk.deliver()
    assert [each["data"] for each in listener.bodies] == [{"number": 2}]


def test_receivers_that_never_answer_delay_no_other(desk, listen):
    dead, alive = listen(), listen()
    dead.answering.clear()
    for listener in (*[dead] * 12, alive):
        WebhookFactory(url=listener.url)
    EventFactory()
    desk.sweep()
    threads = sending.start_senders()
    eventually(lambda: alive.accepted and len(dead.calls) == 12)
    assert Delivery.objects.filter(attempt_count=0).count() >= 12
    assert sending.start_senders() == []  # each is claimed
    dead.answering.set()
    for thread in threads:
        thread.join()


def test_a_receiver_that_takes_too_long_is_cut_off(desk, listen, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    webhook = WebhookFactory(url=(listener := listen()).url)
    listener.answering.clear()
    EventFactory()
    desk.deliver()
    assert outcomes(webhook) == ["TIMEOUT"]


def test_a_tenants_webhook_reaches_a_private_address_only_if_an_operator_allows_it(desk, listen, settings):
    listener, owner = listen(), desk.world.owner
    with refused(400, "url", "private address"):
        WebhookFactory(url=listener.url, by=owner, tenant="acme")
    spellings = [f"http://{host}:{listener.port}/" for host in ("localhost", "2130706433", "127.1")]
    webhooks = [WebhookFactory(url=url, by=owner, tenant="acme") for url in spellings]
    EventFactory()
    desk.deliver()
    assert [outcomes(each) for each in webhooks] == [["ADDRESS_NOT_ALLOWED"]] * 3
    assert listener.calls == []

    settings.WEBHOOK_NETWORKS = [ip_network("127.0.0.1/32")]
    desk.end_rests()
    desk.deliver()
    assert len(listener.calls) == 3


def test_a_redirect_is_a_failure_and_is_not_followed(desk, listen):
    elsewhere = listen()
    webhook = WebhookFactory(url=listen(status=307, headers={"Location": elsewhere.url}).url)
    EventFactory()
    desk.deliver()
    assert (outcomes(webhook), elsewhere.calls) == (["HTTP 307"], [])


def test_only_an_admin_sets_up_what_may_reach_anywhere_and_bad_addresses_are_refused(desk):
    world = desk.world
    with refused(403):
        WebhookFactory(url="https://hooks.invalid/", by=world.owner)
    with refused(403):
        receivers.create(
            world.owner, receivers.ChannelTerms(name="c", url="json://chat.invalid", tenant="acme")
        )
    with refused(404, "tenant"):
        WebhookFactory(url="https://hooks.invalid/", by=world.outsider, tenant="acme")
    for url in (
        "hooks.invalid",
        "ftp://hooks.invalid",
        "https://a:b@hooks.invalid",
        "http://[",
        "http://a.invalid:x",
    ):
        with refused(400, "url"):
            WebhookFactory(url=url)
    with refused(400, "url"):
        receivers.create(world.admin, receivers.ChannelTerms(name="c", url="nonsense://x"))
    assert not Receiver.objects.exists()


def test_a_channel_is_told_only_of_its_own_items_in_its_language(desk, listen):
    finance, acme, urgent = listen(), listen(), listen()
    ChannelFactory(listener=finance, owner="finance", language="pt-br")
    ChannelFactory(listener=acme, tenant="acme")
    ChannelFactory(listener=urgent, min_severity="CRITICAL")
    desk.spend("globex", "600")
    ItemFactory(severity="CRITICAL")
    desk.deliver()
    assert [[each["title"] for each in chat.bodies] for chat in (finance, acme, urgent)] == [
        ["Aviso: O orçamento cap passou de 80%"],
        ["Critical: Trouble"],
        ["Critical: Trouble"],
    ]


def test_markup_and_mentions_stay_text_in_messages(desk, listen):
    chat, mail = listen(), listen()
    ChannelFactory(listener=chat)
    as_html = receivers.ChannelTerms(name="mail", url=f"json://127.0.0.1:{mail.port}/?format=html")
    receivers.create(desk.world.admin, as_html)
    typed = "<!channel> @everyone <@U123> <b>now</b> [here](https://evil.invalid)"
    RaiseRequestFactory(by=desk.world.owner, reason=typed)
    desk.sweep()
    desk.deliver()
    for [body] in (chat.bodies, mail.bodies):
        assert not [each for each in ("<!channel", "@everyone", "<@", "<b>", "](") if each in body["message"]]
    assert typed in chat.bodies[0]["message"].replace("\u200b", "")


def test_a_tenants_webhooks_are_bounded_apart_from_the_channels_about_it(desk, monkeypatch):
    monkeypatch.setattr(receivers, "MOST_A_TENANT", 1)
    channel = receivers.ChannelTerms(name="chat", url="json://127.0.0.1:1", tenant="acme")
    webhook = receivers.WebhookTerms(name="hook", url="https://hooks.example.com", tenant="acme")
    receivers.create(desk.world.admin, channel)
    receivers.create(desk.world.owner, webhook)
    with refused("TOO_MANY_WEBHOOKS"):
        receivers.create(desk.world.owner, webhook)
    receivers.create(desk.world.admin, channel)


def test_a_webhook_that_is_gone_is_switched_off_and_its_owner_is_told(desk, listen):
    webhook = WebhookFactory(url=(listener := listen(status=410)).url, types=("BUDGET_WARNING",))
    EventFactory(), EventFactory()
    for _ in range(2):
        desk.deliver()
        desk.end_rests()
    assert outcomes(webhook) == ["HTTP 410"]
    assert desk.titles() == ["hook asked for no more messages, and was switched off"]
    assert AuditRecord.objects.filter(kind="webhook", reason__contains="410").count() == 1
    listener.status = 200
    receivers.update(desk.world.admin, webhook, receivers.terms_of(webhook))
    desk.deliver()
    assert len(listener.accepted) == 2


@pytest.mark.parametrize(
    ("retry_after", "minutes"),
    [("600", 10), (timedelta(hours=2), 120), ("9" * 400, 24 * 60), ("soon", 0), ("-5", 0)],
)
def test_a_receiver_is_left_alone_for_as_long_as_it_asks(desk, listen, retry_after, minutes):
    if isinstance(retry_after, timedelta):
        retry_after = http_date((timezone.now() + retry_after).timestamp())
    webhook = WebhookFactory(url=listen(status=429, headers={"Retry-After": retry_after}).url)
    EventFactory(), EventFactory()
    desk.deliver()
    assert outcomes(webhook) == ["HTTP 429"]
    assert round((Receiver.objects.get().not_before - timezone.now()) / timedelta(minutes=1)) == minutes
