"""People: their accounts, their roles in tenants, and their grants on single objects."""

from typing import Annotated, Literal

from django.contrib.auth.models import User
from django.db import transaction
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.routing import routed
from apps.api.structs import Reasoned, View
from apps.api.viewsets import KindViewSet, ViewSet
from apps.configuration.kinds import LISTED
from apps.kernel.model.problems import invalid
from apps.kernel.model.values import IdOrEach, Text
from apps.listing.people import AccountFilters, MemberFilters
from apps.tenancy import accounts, members
from apps.tenancy.actor import Role
from apps.tenancy.models import Member


class NewAccount(Reasoned, frozen=True, kw_only=True):
    username: Text
    email: Text | None = None
    password: Text | None = None


class AccountPatch(Reasoned, frozen=True, kw_only=True):
    active: bool | None = None
    password: Text | None = None


class Account(View):
    id: int
    username: str
    email: str | None
    active: bool

    @classmethod
    def of(cls, user: User) -> "Account":
        return cls.copied(user, active=user.is_active)


class NewMember(Reasoned, frozen=True, kw_only=True):
    """`tenant` is "*" for all. A key for one tenant implies it."""

    username: Text
    role: Role
    tenant: IdOrEach | None = None


class StoredMember(View):
    id: int
    username: str
    tenant: str
    role: Role

    @classmethod
    def of(cls, member: Member) -> "StoredMember":
        return cls.copied(member, username=member.user.username)


class Grantee(Reasoned, frozen=True, kw_only=True):
    username: Text


class NewGrant(Grantee, frozen=True, kw_only=True):
    role: Literal["viewer", "owner"]


class Grant(View):
    username: str
    role: Role


@routed("/users")
class Accounts(ViewSet):
    tag = "People"
    queryset = User.objects.all()
    filterset_class = AccountFilters
    permission_classes = needs(read="owner", write="admin")

    def list(self, request: Request, query: Paging) -> Page[Account]:
        """List accounts."""
        return self.page(Account.of)

    def create(self, request: Request, body: NewAccount) -> Annotated[Response, {201: Account}]:
        """Create an account, which holds nothing yet."""
        user = accounts.create(
            self.actor, body.username, email=body.email or "", password=body.password, reason=body.reason
        )
        return Response(Account.of(user), 201)

    @transaction.atomic
    def partial_update(self, request: Request, id: str, body: AccountPatch) -> Account:
        """Set a password, or turn an account on or off."""
        user = self.get_object()
        if body.password is not None:
            accounts.set_password(self.actor, user, body.password, reason=body.reason)
        if body.active is not None:
            accounts.set_active(self.actor, user, body.active, reason=body.reason)
        return Account.of(user)


@routed("/members")
class Members(ViewSet):
    tag = "People"
    queryset = Member.objects.select_related("user")
    filterset_class = MemberFilters
    permission_classes = needs(read="owner")

    def list(self, request: Request, query: Paging) -> Page[StoredMember]:
        """List roles in tenants."""
        return self.page(StoredMember.of)

    def create(self, request: Request, body: NewMember) -> StoredMember:
        """Give a person a role, in place of any that they have in that tenant."""
        tenant = self.tenant(body.tenant)
        member = members.set_role(self.actor, _named(body.username), tenant, body.role, reason=body.reason)
        assert member
        return StoredMember.of(member)

    def destroy(self, request: Request, id: str, body: Reasoned) -> Annotated[Response, {204: None}]:
        """Take a role away."""
        member = self.get_object()
        members.set_role(self.actor, member.user, member.tenant, None, reason=body.reason)
        return Response(status=204)


class Grants(KindViewSet):
    permission_classes = needs(read="owner")

    def list(self, request: Request, id: str) -> Page[Grant]:
        """List who holds a grant on it; for an owner, that is its team."""
        held = members.grants_on(self.actor, self.get_object())
        return Page([Grant(username=user.username, role=role) for user, role in held], None)

    def create(self, request: Request, id: str, body: NewGrant) -> Grant:
        """Let a person see or edit it; for an owner, all that it owns too."""
        row = self.get_object("owner")
        members.set_grant(self.actor, _named(body.username), row, body.role, reason=body.reason)
        return Grant(username=body.username, role=body.role)

    def destroy_list(self, request: Request, id: str, query: Grantee) -> Annotated[Response, {204: None}]:
        """Take a grant away."""
        row = self.get_object("owner")
        members.set_grant(self.actor, _named(query.username), row, None, reason=query.reason)
        return Response(status=204)


Grants.route([kind for kind in LISTED if kind.model.tenants_edit or kind.name == "owner"], "/<id>/grants")


def _named(username: str) -> User:
    """A newcomer is in none of the caller's tenants yet, so only their exact name finds them."""
    if user := User.objects.filter(username=username).first():
        return user
    raise invalid("username", "Nobody has this name. They must sign in once, or be given an account.")
