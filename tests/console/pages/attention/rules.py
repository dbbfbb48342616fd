"""Receivers here are never sent anything: no Celery worker runs."""

from apps.attention import working
from apps.attention.delivery import receivers
from tests.console.rules import ADMINS, EDITED, MANAGED, OWNERS, SEEN, VIEWERS, Rule
from tests.factories import ChannelFactory, OutageFactory, WebhookFactory

ADMINS_OWN = (404, 404, 404, 404, 200)


def prepare(scene):
    world = scene.world
    scene.item = OutageFactory(tenant="acme", object_id="acme-api")
    OutageFactory(tenant="globex", object_id="globex-api")
    scene.webhook = WebhookFactory(
        by=world.owner, name="acme-hook", url="https://acme.invalid/", tenant="acme"
    )
    WebhookFactory(by=world.outsider, name="globex-hook", url="https://globex.invalid/", tenant="globex")
    scene.delivery = receivers.send_test(world.owner, scene.webhook)
    scene.channel = ChannelFactory()


def grow(scene, name):
    owner = scene.world.owner
    working.assign(owner, OutageFactory(tenant="acme", object_id=name).pk, "owner")
    working.comment(owner, scene.item.pk, name)
    WebhookFactory(by=owner, name="acme-hook", url="https://acme.invalid/", tenant="acme")
    receivers.send_test(owner, scene.webhook)


def rules(scene):
    item, webhook, channel = [scene.item.pk], [scene.webhook.pk], [scene.channel.pk]
    return [
        Rule("attention", VIEWERS),
        Rule("attention_item", SEEN, item),
        Rule("admission_reconcile", EDITED, [scene.waiter.admission_id]),
        Rule("attention_assign", EDITED, item),
        Rule("attention_snooze", EDITED, item),
        *(Rule("attention_remedy", EDITED, [*item, each]) for each in ("pause", "closeCircuit", "raise")),
        *(Rule(route, OWNERS) for route in ("webhooks", "webhook_add")),
        *(Rule(route, ADMINS) for route in ("channels", "channel_add")),
        *(
            Rule(f"webhook{each}", MANAGED, webhook)
            for each in ("", "_edit", "_delete", "_replay", "_rotate")
        ),
        *(Rule(f"channel{each}", ADMINS_OWN, channel) for each in ("", "_edit", "_delete", "_replay")),
        Rule("delivery", MANAGED, [scene.delivery.pk]),
    ]
