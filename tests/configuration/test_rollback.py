from apps.configuration import changes, published, rollback
from apps.tenancy.actor import operator
from tests.factories import PersonFactory
from tests.support.governance import (
    create,
    load,
    move,
    patch,
    refused,
    row,
    serving,
    set_slots,
    slots,
)


def test_an_older_change_is_undone_and_later_edits_to_other_fields_stay(world):
    change = set_slots(world.owner, "acme-api", 9)
    patch(world.owner, "resource", "acme-api", capacity={"dailyLimit": 50})
    undo = rollback.roll_back(world.owner, change.id, reason="too many")
    assert (slots("acme-api"), serving("resource", "acme-api").capacity.daily_limit) == (3, 50)
    assert undo.reverts == change
    assert rollback.roll_back(world.owner, change.id) is None
    rollback.roll_back(world.owner, undo.id)
    assert slots("acme-api") == 9


def test_a_later_edit_to_the_same_field_must_be_rolled_back_first(world):
    first, later = (set_slots(world.owner, "acme-api", count) for count in (9, 1))
    with refused("STALE_EDIT", saying="acme-api.capacity.maxConcurrency"):
        rollback.roll_back(world.owner, first.id)
    for change in (later, first):
        rollback.roll_back(world.owner, change.id)
    assert slots("acme-api") == 3


def test_creating_retiring_and_activating_are_undone(world):
    created = create(world.admin, "tenant", id="initech")
    retired = move(world.admin, "quota", "acme-users", "RETIRED")
    create(world.admin, "resource", "DRAFT", id="new", type="API")
    activated = move(world.admin, "resource", "new", "ACTIVE")
    for change in (created, retired, activated):
        rollback.roll_back(world.admin, change.id)
    rows = (row("tenant", "initech"), row("quota", "acme-users"), row("resource", "new"))
    assert [each.state for each in rows] == ["RETIRED", "ACTIVE", "DRAFT"]


def test_a_whole_file_is_undone(world):
    before = published.load(None).configuration
    change = load(
        "timeZone: Asia/Tokyo\ntenants: [{id: initech}]\nresource: {id: shared-api, type: LLM, cost: {}}\n"
        "budgets: [{id: cap, tenant: '*', limit: 1, overrides: {initech: 2}}]"
    )
    rollback.roll_back(operator(), change.id)
    assert published.load(None).configuration == before


def test_an_optional_group_stays_if_it_was_there_before(world):
    patch(world.owner, "resource", "acme-api", cost={"currency": "USD"})
    priced = patch(world.owner, "resource", "acme-api", cost={"perRequest": 1})
    patch(world.owner, "resource", "acme-api", name="Later")
    rollback.roll_back(world.owner, priced.id)
    assert serving("resource", "acme-api").cost.per_request is None


def test_a_rollback_needs_the_rights_and_the_approval_of_any_change(world):
    imposed = patch(world.admin, "quota", "acme-imposed", limit=1)
    for actor, answer in ((world.owner, 403), (world.teammate, 403), (world.outsider, 404)):
        with refused(answer):
            rollback.roll_back(actor, imposed.id)
    regulated = set_slots(world.owner, "acme-vault", 1)
    with refused("WRONG_STATE"):
        rollback.roll_back(world.owner, regulated.id)
    changes.approve(PersonFactory(username="second", tenant="acme", role="owner"), regulated.id)
    assert rollback.roll_back(world.owner, regulated.id).status == "PENDING"
