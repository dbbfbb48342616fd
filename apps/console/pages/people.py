"""People, their roles in tenants, and their grants on single objects or in an owner's team."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration import permissions
from apps.configuration.kinds import KINDS, Kind
from apps.console import words
from apps.console.blocks import (
    Action,
    Facts,
    Form,
    Notice,
    Submit,
    Table,
    badge,
    link,
    url,
    with_note,
)
from apps.console.cells import to_object, when
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import done, posted, reason_field
from apps.console.lists.base import Column, ListAdmin
from apps.console.navigation import trail_to
from apps.console.page import require, show
from apps.console.vocabulary import value_name
from apps.kernel.model.values import ID_OR_EACH
from apps.listing.people import AccountFilters
from apps.tenancy import access, identities, members
from apps.tenancy.actor import ALL, Actor
from apps.tenancy.models import ROLE_CHOICES, GroupRole, Member

_GRANTS = {"viewer": gettext_lazy("May see"), "owner": gettext_lazy("May edit")}


class PersonForm(forms.Form):
    user = forms.CharField(
        label=gettext_lazy("Person"),
        help_text=gettext_lazy("Their exact user name. They need an account, or to have signed in once."),
        widget=suggesting("people"),
    )

    def clean_user(self) -> User:
        """By exact name, since an owner must be able to bring in someone whom they cannot list yet."""
        if user := User.objects.filter(username=self.cleaned_data["user"]).first():
            return user
        raise forms.ValidationError(_("Nobody has this user name."))

    def clean_role(self) -> str | None:
        return self.cleaned_data["role"] or None


class RoleForm(PersonForm):
    tenant = forms.RegexField(
        str(ID_OR_EACH.pattern),
        label=gettext_lazy("Tenant"),
        help_text=gettext_lazy("* means all."),
        strip=True,
        widget=suggesting("tenants"),
    )
    role = forms.ChoiceField(
        label=gettext_lazy("Role"),
        help_text=gettext_lazy("A viewer reads, an owner also edits, and an admin does everything."),
        choices=[
            *(each for each in ROLE_CHOICES.items() if each[0] != "planner"),
            ("", gettext_lazy("No role")),
        ],
        initial="viewer",
        required=False,
    )
    reason = reason_field()


class GrantForm(PersonForm):
    role = forms.ChoiceField(
        label=gettext_lazy("Access"),
        choices=[*_GRANTS.items(), ("", gettext_lazy("No access"))],
        initial="viewer",
        required=False,
    )
    reason = reason_field()


class People(ListAdmin[User]):
    model, filterset_class, viewed_by = User, AccountFilters, "owner"
    title = gettext_lazy("People")
    advice = gettext_lazy("Nobody has a role in your tenants yet. Give one with the button above.")
    list_filter = ("tenant",)
    ordering, sortable_by = ("username",), ("username", "last_login")
    exported = ("username", "email", "is_active", "last_login", "roles")

    def columns(self, rows: Sequence[User]) -> list[Column[User]]:
        return [
            Column(
                _("Person"),
                lambda user: with_note(link(user, url("person", user.pk)), user.email),
                "username",
            ),
            Column(_("Roles"), lambda user: words.some_of(_roles_in_words(user), 5)),
            Column(_("Account"), _account),
            Column(_("Last signed in"), lambda user: when(user.last_login) or _("Never"), "last_login"),
        ]

    def records(self, rows: Sequence[User]) -> list[list[Any]]:
        return [
            [each.username, each.email, each.is_active, each.last_login, _roles_in_words(each)]
            for each in rows
        ]

    def narrow(self, rows: QuerySet[User], given: Mapping[str, Any]) -> QuerySet[User]:
        return rows.prefetch_related(Prefetch("memberships", access.visible(self.actor, Member)))

    def buttons(self, request: HttpRequest) -> list[Action | None]:
        return [
            Action(_("Erase a user's id"), url("user_erase")) if self.actor.holds("admin") else None,
            Action(_("Add a person"), url("person_add")) if self.actor.holds("admin") else None,
            Action(_("Give a role"), url("role", tenant=request.GET.get("tenant")), "primary"),
        ]


def read(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    people = User.objects.prefetch_related(Prefetch("memberships", access.visible(actor, Member)))
    user = access.get(actor, people, number)
    facts = [
        (_("E-mail"), user.email),
        (_("Account"), _account(user)),
        (_("Last signed in"), when(user.last_login) or _("Never")),
    ]
    if given := access.visible(actor, GroupRole, "owner").filter(user=user).values_list("group", flat=True):
        facts.append((_("Groups that set their roles at each sign-in"), "; ".join(sorted(set(given)))))
    roles = Table(
        _("Roles"),
        [_("Tenant"), _("Role"), ""],
        [
            [where, role, Action(_("Edit"), href, "small") if href else ""]
            for where, role, href in _roles(user)
        ],
        _("No role yet, so they see only what they are granted."),
        [Action(_("Give a role"), url("role", user=user.username), "small")],
    )
    manages = actor.holds("admin")
    actions = [
        Action(_("Set a password"), url("person_password", user.pk)),
        Action(_("Deactivate") if user.is_active else _("Activate"), url("person_active", user.pk), "danger"),
    ]
    blocks = Facts("", facts), roles, _grants_of(actor, user)
    return show(request, user.username, *blocks, trail=trail(), actions=actions if manages else [])


def set_role(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "owner")
    form = RoleForm(posted(request), initial=request.GET.dict())
    is_edit = form.fields["user"].disabled = all(map(request.GET.get, ("user", "tenant", "role")))

    def save() -> None:
        if is_edit:
            members.replace_role(actor, former_tenant=request.GET["tenant"], **form.cleaned_data)
        else:
            members.set_role(actor, **form.cleaned_data)

    if done(save, form):
        messages.success(request, _("The role was saved."))
        return redirect(url("people"))
    title = _("Edit a role") if is_edit else _("Give a role")
    return show(request, title, Form([form], [Submit(_("Save"))], url("people")), trail=trail())


def set_grant(request: HttpRequest, actor: Actor, kind: Kind, object_id: str) -> HttpResponse:
    row = access.get(actor, kind.model, object_id, "owner")
    form = GrantForm(posted(request), initial=request.GET.dict())
    if done(lambda: members.set_grant(actor, row=row, **form.cleaned_data), form):
        messages.success(request, _("The access was saved."))
        return redirect(request.path if access.may(identities.of_user(request.user), row) else url("index"))
    is_team = kind.name == "owner"
    holders = [
        [
            user.username,
            _GRANTS[role],
            Action(_("Remove"), url("grants", kind, row.id, user=user.username) + "&role=", "small"),
        ]
        for user, role in members.grants_on(actor, row)
    ]
    return show(
        request,
        _("Team") if is_team else _("Access"),
        Notice(
            _("A team's members see or edit everything that names this owner.")
            if is_team
            else _("These people have this one object, beside those who have it by role or team.")
        ),
        Table("", [_("Person"), _("Access"), ""], holders, _("Nobody yet. Add a person below.")),
        Form([form], [Submit(_("Save"))]),
        trail=trail_to(row),
    )


def trail(user: User | None = None) -> list[Action]:
    return [
        Action(_("People"), url("people")),
        *([Action(user.username, url("person", user.pk))] if user else []),
    ]


def _roles(user: User) -> list[tuple[str, str, str]]:
    """Tenant, role, and where to change it."""
    everywhere = _("all tenants")
    roles = [
        (
            everywhere if each.tenant == ALL else each.tenant,
            value_name(each.role),
            url("role", user=user.username, tenant=each.tenant, role=each.role),
        )
        for each in user.memberships.all()
    ]
    return [(everywhere, value_name("admin"), ""), *roles] if user.is_superuser else roles


def _roles_in_words(user: User) -> list[str]:
    return [f"{role} ({where})" for where, role, _href in _roles(user)]


def _account(user: User) -> str:
    if not user.is_active:
        return badge(_("Deactivated"), "bad")
    return _("Password") if user.has_usable_password() else _("Single sign-on")


def _grants_of(actor: Actor, user: User) -> Table:
    held = identities.of_user(user).grants
    editable = permissions.states_seen(actor, [(KINDS[kind], id_) for kind, id_ in held], "owner")
    rows = [
        [
            with_note(to_object(kind.name, id_), capfirst(kind.label)),
            _GRANTS[held[kind.name, id_]],
            Action(_("Edit"), url("grants", kind, id_, user=user.username), "small"),
        ]
        for kind, id_ in editable
    ]
    empty = _("None. Give them from an object's or an owner's page.")
    return Table(_("Teams and grants"), [_("Object"), _("Access"), ""], rows, empty)
