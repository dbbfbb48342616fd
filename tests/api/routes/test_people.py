from django.contrib.auth.models import User

from apps.tenancy import identities
from tests.api.company import problem


def held_by(company, person):
    with company.stack.orm():
        actor = identities.of_user(User.objects.get(pk=person["id"]))
    return actor.roles, actor.grants


def test_an_owner_gives_changes_and_takes_a_role_in_its_tenant(company):
    owner, person = company.owner, company.person()
    who = {"username": person["username"]}
    assert owner.ids("/users") == []
    owner.post("/members", who | {"role": "viewer"})
    member = owner.post("/members", who | {"role": "owner"})
    assert (owner.get("/members")["results"], owner.ids("/users")) == ([member.json], [person["id"]])
    assert held_by(company, person) == ({company.tenant: "owner"}, {})
    for more in ({"role": "admin"}, {"role": "viewer", "tenant": "*"}):
        assert owner.post("/members", who | more).status == 403
    assert problem(owner.post("/members", {"username": "nobody", "role": "viewer"}))[::2] == (400, "username")
    assert owner.delete(f"/members/{member['id']}").status == 204
    assert held_by(company, person) == ({}, {})


def test_a_grant_is_given_listed_and_taken(company):
    owner, person, path = company.owner, company.person(), f"/resources/{company.own}/grants"
    grant = {"username": person["username"], "role": "owner"}
    owner.post(path, grant)
    assert owner.get(path)["results"] == [grant]
    assert held_by(company, person) == ({}, {("resource", company.own): "owner"})
    assert owner.post(f"/resources/{company.shared}/grants", grant).status == 403
    assert owner.delete(f"{path}?username={person['username']}").status == 204
    assert owner.get(path)["results"] == []


def test_only_an_admin_of_the_platform_touches_an_account(company):
    person, tenants_admin = company.person(), company.issue(company.tenant, role="admin")
    path = f"/users/{person['id']}"
    company.owner.post("/members", {"username": person["username"], "role": "viewer"})
    for body in ({"password": "a long enough phrase"}, {"active": False}):
        assert tenants_admin.patch(path, body).status == 403
    assert problem(company.admin.patch(path, {"password": "short", "active": False}))[::2] == (
        400,
        "password",
    )
    assert held_by(company, person)[0]
    assert company.admin.patch(path, {"active": False})["active"] is False
    assert held_by(company, person) == ({}, {})
