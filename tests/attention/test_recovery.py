from datetime import timedelta

from apps.audit import clock
from tests.console.scene import admit
from tests.support.governance import patch


def test_an_overloaded_resource_says_when_its_queue_will_have_drained(desk):
    desk.set_alerts(sustainedForMs=0)
    capacity = {"maxConcurrency": 1, "estimatedLatencyMs": 10_000}
    patch(desk.world.admin, "resource", "shared-api", capacity=capacity, queue={"maxDepth": 20})
    for _ in range(13):
        admit("globex")
    [item] = desk.sweep()
    assert item.evidence["band"] == "ATTENTION"
    assert timedelta(seconds=110) < item.recovers_at - clock.now() < timedelta(seconds=150)
