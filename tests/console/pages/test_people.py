from django.contrib.auth import get_user
from django.contrib.auth.models import User

from tests.console.scene import Visitor
from tests.factories import PersonFactory


def test_an_owner_gives_and_takes_roles_in_their_own_tenant_only(world):
    PersonFactory(username="newcomer")
    owner = Visitor("owner").open("/admin/people/_role/")
    assert "does not exist" in owner.press(user="newcomer", tenant="globex", role="viewer").text
    assert "more than you hold" in owner.press(tenant="acme", role="admin").text
    assert "Nobody has this user name" in owner.press(user="nobody", role="viewer").text
    owner.press(user="newcomer")
    assert PersonFactory(username="newcomer").roles == {"acme": "viewer"}
    owner.open("/admin/people/_role/").press(user="newcomer", tenant="acme", role="")
    assert PersonFactory(username="newcomer").roles == {}


def test_a_persons_roles_in_other_tenants_are_not_shown(world):
    PersonFactory(username="teammate", tenant="globex", role="owner")
    owner = Visitor("owner")
    for address in ("/admin/people/", f"/admin/people/{User.objects.get(username='teammate').pk}/"):
        assert "globex" not in owner.open(address).response.text


def test_a_grant_opens_one_object_until_it_is_removed(world):
    PersonFactory(username="newcomer")
    newcomer = Visitor("newcomer")
    owner = Visitor("owner").open("/admin/resources/acme-api/access/").press(user="newcomer", role="owner")
    assert "acme-vault" not in newcomer.open("/admin/resources/").text
    newcomer.open("/admin/resources/acme-api/edit/")
    owner.open(next(link for link in owner.page.links if "user=newcomer" in link)).press()
    assert newcomer.client.get("/admin/resources/acme-api/").status_code == 404


def test_an_admin_adds_a_person_sets_their_password_and_deactivates_them(world):
    admin = Visitor("admin").open("/admin/people/_add/")
    assert "too short" in admin.press(username="new", password="short").text
    page = admin.press(password="a first long secret").address
    admin.open(f"{page}password/").press(password="a second long secret")
    new = Visitor().open("/admin/").press(username="new", password="a second long secret")
    assert "no role yet" in new.text
    admin.open(f"{page}active/").press()
    assert not get_user(new.client).is_authenticated
