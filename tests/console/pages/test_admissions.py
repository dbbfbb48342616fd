from apps.admission import live
from apps.kernel.monitoring.controls import Order, Resume
from tests.console.scene import Visitor, admit
from tests.factories import ResourceFactory
from tests.support.governance import patch


def test_a_waiters_page_shows_what_holds_it_back_now(world):
    ResourceFactory(
        by=world.admin, id="narrow", type="API", capacity={"maxConcurrency": 1, "requestsPerMinute": 100}
    )
    admit("acme", "narrow")
    live.govern(world.admin, lambda controls: controls.pause("narrow", Order()))
    admin = Visitor("admin").open(
        f"/admin/admissions/{admit('acme', 'narrow', maxWaitMs=600_000).admission_id}/"
    )
    assert "narrow: It is paused." in admin.text

    patch(world.admin, "resource", "narrow", capacity={"maxConcurrency": 7, "requestsPerMinute": 1})
    live.govern(world.admin, lambda controls: controls.resume("narrow", Resume()))
    admin.open(admin.address)
    assert "Binds narrow Requests a minute" in admin.text
    assert "Calls at once 1 7 " in admin.text
    admin.open(next(link for link in admin.page.links if "/raise/" in link))
    assert admin.page.fields["field"] == ["requestsPerMinute"]
