import re
from datetime import timedelta

from apps.admission import live
from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.audit import clock
from apps.console.pages.ops.dependencies import MOST_CHAINS
from apps.console.paging import PAGE_ROWS
from apps.kernel.health.measures import Measures
from apps.kernel.model.requests import Caller, Report
from apps.kernel.monitoring.controls import Heartbeat, Order
from tests.console.scene import Visitor, admit, complete
from tests.support.governance import load

ROUTED = """
resources:
  - {id: primary, type: API, fallback: {pool: spare}, health: {failureThreshold: 1, openMs: 3600000}}
  - {id: spare-1, type: API, capacity: {maxConcurrency: 1}, cost: {perRequest: 0.02}}
  - {id: spare-2, type: API, capacity: {maxConcurrency: 4}}
pools: [{id: spare, resources: [spare-1, spare-2]}]
"""
CHAIN = """
resources:
  - {id: agent, type: AGENT, capacity: {requestsPerSecond: 100}, dependsOn: [api]}
  - {id: api, type: API, capacity: {requestsPerSecond: 50}, dependsOn: [db]}
  - {id: db, type: DATABASE, capacity: {requestsPerSecond: 20}}
"""


def fail(tenant, resource):
    id_, report = admit(tenant, resource).admission_id, Report(outcome="FAILURE")
    process.run(Job(lambda replica: replica.kernel.complete(Caller("key:test"), id_, report)))


def listed(visitor):
    return re.findall(r'<tr><td><a href="/admin/resources/([^/]+)/">', visitor.response.text)


def boxes(visitor):
    """Whether each is marked, by its words."""
    found = re.findall(r"<title>([^<]+)</title>\s*<rect(.*?)</a>", visitor.response.text, re.DOTALL)
    return {id_: "Bottleneck" in rest for id_, rest in found}


def many(count, fields=""):
    return "resources:\n" + "".join(f"  - {{id: a-{n}, type: API, {fields}}}\n" for n in range(count))


def test_the_cause_comes_first_however_many_are_well_and_only_an_editor_gets_the_remedy(world):
    load(many(PAGE_ROWS + 5))
    live.govern(world.admin, lambda controls: controls.pause("shared-api", Order()))
    live.govern(world.admin, lambda controls: controls.heartbeat("acme-vault", Heartbeat(status="DEGRADED")))
    admin, owner = (Visitor(name).open("/admin/health/") for name in ("admin", "owner"))
    assert listed(admin)[:4] == listed(owner)[:4] == ["shared-api", "acme-api", "acme-vault", "a-0"]
    assert len(listed(admin)) == PAGE_ROWS
    assert "It depends on shared-api, which is unavailable." in owner.text
    resume = "/admin/resources/shared-api/resume/"
    assert (resume in admin.page.links, resume in owner.page.links) == (True, False)
    assert listed(admin.open("/admin/health/?status=DEGRADED")) == ["acme-vault"]


def test_a_tenants_own_open_circuit_shows_to_it_and_to_the_platform_alone(world):
    load(ROUTED)
    admit("globex", "primary")
    fail("acme", "primary")
    assert "opened its circuit" in Visitor("owner").open("/admin/health/").text
    assert "opened its circuit" in Visitor("admin").open("/admin/health/").text
    assert "opened its circuit" not in Visitor("outsider").open("/admin/health/").text


def test_the_pool_the_explanation_and_a_trial_all_show_where_work_goes_and_why(world):
    load(ROUTED)
    fail("acme", "primary")
    _first, second = admit("acme", "primary"), admit("acme", "primary")
    admin = Visitor("admin").open("/admin/pools/spare/")
    assert "Free slots 3 Slots in use 2" in admin.text
    assert "spare-1 Full 1 of 1 — $0.02 a request" in admin.text
    explained = admin.open(f"/admin/admissions/{second.admission_id}/").text
    tried = Visitor("owner").open("/admin/try/?resource=primary").press().text
    for text in (explained, tried):
        assert re.search(
            "spare-2 Chosen — primary Passed over The resource is [^.]*spare-1 Passed over", text
        )


def test_the_graph_marks_the_narrowest_link_and_then_the_one_that_is_down(world):
    load(CHAIN)
    admin = Visitor("admin").open("/admin/dependencies/?resource=api")
    assert boxes(admin) == {"agent": False, "api": False, "db": True}
    assert "agent Available db 20 a second" in admin.text
    live.govern(world.admin, lambda controls: controls.pause("api", Order()))
    assert boxes(admin.open("/admin/dependencies/?resource=agent")) == {
        "agent": False,
        "api": True,
        "db": False,
    }


def test_a_large_graph_is_drawn_in_part_and_says_so(world):
    load(many(PAGE_ROWS + 5, "dependsOn: [shared-api]"))
    live.govern(world.admin, lambda controls: controls.pause("a-9", Order()))
    admin = Visitor("admin").open("/admin/dependencies/")
    assert (len(boxes(admin)), boxes(admin)["a-9"]) == (MOST_CHAINS + 1, True)
    assert f"{MOST_CHAINS} of {PAGE_ROWS + 6} chains are drawn." in admin.text


def test_a_resource_whose_few_calls_mostly_failed_is_not_shown_as_simply_available(world):
    complete(admit("acme", "acme-api"))
    for _ in range(2):
        fail("acme", "acme-api")
    text = Visitor("owner").open("/admin/health/?q=acme-api").text
    assert "Available, with errors 67%" in text
    assert "too few so far to hold work back" in text


def test_the_error_share_stands_until_no_call_is_recent(world, monkeypatch):
    fail("acme", "acme-api")
    faded, owner = Measures.faded, Visitor("owner")
    for minutes, said in ((3, "with errors 100%"), (6, "Available No recent calls")):
        monkeypatch.setattr(Measures, "faded", lambda self, now, m=minutes: faded(self, now + m * 60_000))
        assert said in owner.open("/admin/health/?q=acme-api").text


def test_a_resource_that_is_merely_off_duty_is_not_called_unavailable(world):
    day = f"{clock.now() + timedelta(days=3):%a}".upper()
    hours = f"{{days: [{day}], from: '09:00', to: '10:00'}}"
    load(f"resources: [{{id: desk, type: HUMAN, workingHours: {hours}}}]")
    complete(admit("acme", "acme-api"))
    admin = Visitor("admin")
    assert listed(admin.open("/admin/health/?status=OFF_DUTY")) == ["desk"]
    assert listed(admin.open("/admin/health/?status=UNAVAILABLE")) == []
    for path in ("/admin/", "/admin/resources/", "/admin/resources/desk/"):
        text = admin.open(path).text
        assert ("Off duty" in text, "Unavailable" in text) == (True, False), path
    live.govern(world.admin, lambda controls: controls.pause("desk", Order()))
    assert "Status Unavailable" in admin.open("/admin/resources/desk/").text
