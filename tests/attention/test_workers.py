import subprocess
from datetime import timedelta

import pytest
from django.db.models import F
from standardwebhooks import Webhook

from apps.attention import workers
from apps.attention.models import CheckIn
from capacity_platform import children
from tests.factories import EventFactory, WebhookFactory
from tests.support.programs import program
from tests.support.waiting import eventually


def off_by(seconds):
    """The environment of a machine whose clock is wrong."""
    asked = [program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    return {"LD_PRELOAD": subprocess.check_output(asked, text=True).strip(), "FAKETIME": f"{seconds:+}"}


def test_alerts_are_sent_whatever_the_clocks_of_beat_and_the_workers_say(new_stack, listen):
    stack, listener = new_stack(web=0), listen()
    with stack.orm():
        webhook = WebhookFactory(url=listener.url)
        EventFactory()
    errors = {"beat": -3600, "worker-turns": 3600, "worker-deliveries": -900}
    for child in (*children.workers(stack.folder), children.beat(stack.folder)):
        if child.name in errors:
            child.environment |= off_by(errors[child.name])
            stack.start(child)

    eventually(lambda: listener.calls, 90)
    headers, body = listener.calls[0]
    assert Webhook(webhook.secret).verify(body, headers)  # which refuses one that is 5 minutes off
    seen = "SELECT queue, round(extract(epoch FROM clock_ahead_by) / 60) FROM attention_checkin ORDER BY 1"
    eventually(lambda: stack.sql(seen) == [("deliveries", -15), ("turns", 60)], 30)


@pytest.mark.parametrize("path", ["/admin/", "/admin/attention/"])
def test_a_worker_that_has_gone_quiet_shows_in_the_admin(world, client, admin_user, path):
    client.force_login(admin_user)
    assert "turns (never)" in client.get(path).text
    for queue in workers.QUIET_AFTER:
        workers.check_in(queue)
    assert "capacity doctor" not in client.get(path).text
    CheckIn.objects.filter(queue__in=["deliveries", "slow"]).update(at=F("at") - timedelta(minutes=5))
    page = client.get(path).text
    assert "Webhooks and notifications are not being sent. Workers last seen: deliveries (5" in page
    assert "What-ifs" not in page.partition("are not being sent")[2][:200]
