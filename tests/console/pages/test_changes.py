from apps.configuration import changes
from tests.console.scene import Visitor
from tests.support.governance import set_slots, slots


def test_its_author_cannot_approve_a_change_and_may_withdraw_it(world):
    change = set_slots(world.owner, "acme-vault", 9)
    owner = Visitor("owner")
    assert "waiting for approval" in owner.open("/admin/resources/acme-vault/").text
    assert "Approve" not in owner.open(f"/admin/changes/{change.pk}/").text
    owner.press("approve")
    assert slots("acme-vault") == 2
    assert "Withdrawn" in owner.press("decline").text


def test_a_viewer_can_neither_approve_nor_decline(world):
    change = set_slots(world.owner, "acme-vault", 9)
    Visitor("teammate").open(f"/admin/changes/{change.pk}/").press("approve").press("decline")
    change.refresh_from_db()
    assert change.status == "PENDING"


def test_a_declined_change_keeps_its_reason_and_a_late_approval_is_told_so(world):
    address = f"/admin/changes/{set_slots(world.owner, 'acme-vault', 9).pk}/"
    late = Visitor("admin").open(address)
    assert "Too many" in Visitor("admin").open(address).press("decline", reason="Too many").text
    assert "no longer waiting" in late.press("approve").text
    assert slots("acme-vault") == 2


def test_an_overtaken_change_says_that_it_cannot_be_approved(world):
    overtaken, other = (set_slots(world.owner, "acme-vault", count) for count in (9, 8))
    changes.approve(world.admin, other.pk)
    assert "can no longer be approved" in Visitor("admin").open(f"/admin/changes/{overtaken.pk}/").text
