"""Nobody but the platform raises a resource's trust, or decides a class."""

from apps.configuration import currencies, published, shapes
from apps.configuration.index import Index
from apps.configuration.models import WorkClass
from apps.kernel.model.schema import Configuration
from apps.tenancy import access
from tests.support.governance import create, move, patch, refused, row

OWN = {"type": "API", "tenantScope": "TENANT", "tenant": "acme"}
RULES = [{"tenant": "acme", "labels": {"consequence": "high"}}]


def test_a_tenant_may_lower_its_resources_trust_and_never_raise_it(world):
    with refused(403, "trust"):
        create(world.owner, "resource", id="mine", trust="LOW", **OWN)
    create(world.owner, "resource", id="mine", **OWN)
    with refused(403, "trust"):
        patch(world.owner, "resource", "mine", trust="LOW")
    patch(world.admin, "resource", "mine", trust="MEDIUM")
    patch(world.owner, "resource", "mine", capacity={"maxConcurrency": 3})
    for change in ({"trust": "HIGH"}, {"dependsOn": ["shared-api"]}, {"credentialRef": "elsewhere"}):
        with refused(403, "trust"):
            patch(world.owner, "resource", "mine", **change)
    patch(world.owner, "resource", "mine", trust="LOW")
    assert row("resource", "mine").entity.trust == "LOW"


def test_a_tenant_neither_sees_nor_writes_a_class(world):
    with refused(403):
        create(world.owner, "workclass", id="mine", rules=RULES, priority="CRITICAL")
    create(world.admin, "workclass", id="grave", rules=[*RULES, {"tenant": "globex"}], priority="HIGH")
    with refused(404):
        patch(world.owner, "workclass", "grave", priority="CRITICAL")
    assert [access.visible(each, WorkClass).count() for each in (world.owner, world.admin)] == [0, 1]


def test_a_class_that_cannot_be_meant_is_refused(world):
    with refused(400, "rules[0].tenant"):
        create(world.admin, "workclass", id="c", rules=[{"labels": {"a": "b"}}])
    with refused(400, "rules[0].tenant"):
        create(world.admin, "workclass", id="c", rules=[{"tenant": "nobody"}])
    with refused(400, "defaultDeadlineMs"):
        create(world.admin, "workclass", id="c", rules=RULES, requiresDeadline=True, defaultDeadlineMs=5)


def test_an_approved_stand_in_stays_in_service_so_that_nobody_can_take_its_id(world):
    create(world.admin, "resource", id="spare", type="API")
    create(world.admin, "capability", id="c", resources=[{"resourceType": "API"}], approvedStandIns=["spare"])
    with refused(400, saying="capability 'c'"):
        move(world.admin, "resource", "spare", "RETIRED")


def test_a_type_that_spans_currencies_is_refused():
    resources = [{"id": each, "type": "API", "cost": {"currency": each}} for each in ("USD", "BRL")]
    capabilities = [{"id": "c", "resources": [{"resourceType": "API"}]}]
    configuration = shapes.read({"resources": resources, "capabilities": capabilities}, Configuration)
    [((_, id_), fault)] = currencies.faults(Index(configuration))
    assert (id_, "several currencies" in fault.detail) == ("c", True)


def test_versions_follow_edits(world):
    before = published.load(None)
    patch(world.admin, "resource", "shared-api", trust="HIGH")
    changed = published.load(before).versions.items() - before.versions.items()
    assert changed == {("resource/shared-api", before.versions["resource/shared-api"] + 1)}
