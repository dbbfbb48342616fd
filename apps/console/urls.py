"""Every route of the admin. No id begins with "_", so those steps cannot hide an object."""

from django.contrib.auth.views import LogoutView
from django.urls import include, path, re_path, register_converter
from django.urls.converters import IntConverter, StringConverter
from django.views.generic import RedirectView

from apps.configuration.kinds import LISTED, Kind
from apps.console.page import nothing_here, page
from apps.console.pages import (
    account,
    accounts,
    admission_list,
    admissions,
    audit,
    bulk,
    changes,
    corrections,
    editing,
    erasures,
    home,
    keys,
    objects,
    people,
    queue,
    raise_requests,
    raises,
    sheets,
    sign_in,
    suggestions,
    top_ups,
    trying,
)
from apps.console.sections import View, sections
from apps.console.single_sign_on import oidc

_KINDS = {kind.key: kind for kind in LISTED}


class KindConverter:
    regex = "|".join(_KINDS)

    def to_python(self, value: str) -> Kind:
        return _KINDS[value]

    def to_url(self, value: Kind) -> str:
        return value.key


class IdConverter(StringConverter):
    regex = "[A-Za-z0-9][A-Za-z0-9._:@-]*"


class NumberConverter(IntConverter):
    regex = "[0-9]{1,18}"


register_converter(KindConverter, "kind")
register_converter(IdConverter, "id")
register_converter(NumberConverter, "number")

_OBJECT = "<kind:kind>/<id:object_id>/"
_PAGES: dict[str, tuple[str, View]] = {
    "index": ("", home.home),
    "preferences": ("preferences/", account.preferences),
    "password_change": ("password/", account.change_password),
    "suggest": ("suggest/<slug:source>/", suggestions.suggest),
    "settings": ("settings/", editing.settings),
    "objects": ("<kind:kind>/", objects.Objects.view),
    "object_add": ("<kind:kind>/_add/", editing.create),
    "objects_edit": ("<kind:kind>/_edit/", bulk.edit_many),
    "objects_import": ("<kind:kind>/_import/", sheets.bring_in),
    "objects_export": ("<kind:kind>/_export/<slug:extension>/", sheets.export),
    "object": (_OBJECT, objects.read),
    "object_edit": (f"{_OBJECT}edit/", editing.edit),
    "object_move": (f"{_OBJECT}state/<slug:state>/", editing.move),
    "grants": (f"{_OBJECT}access/", people.set_grant),
    "raise": (f"{_OBJECT}raise/", raises.give),
    "raise_end": (f"{_OBJECT}end-raise/", raises.end),
    "top_ups": ("budgets/<id:budget_id>/top-ups/", top_ups.TopUps.view),
    "top_up": ("budgets/<id:budget_id>/top-up/", top_ups.add),
    "request_add": (f"{_OBJECT}ask/", raise_requests.ask),
    "requests": ("requests/", raise_requests.RaiseRequests.view),
    "request": ("requests/<number:number>/", raise_requests.read),
    "changes": ("changes/", changes.Changes.view),
    "change": ("changes/<number:number>/", changes.read),
    "change_roll_back": ("changes/<number:number>/roll-back/", changes.roll_back),
    "audit": ("audit/", audit.Audit.view),
    "audit_export": ("audit/_export/", audit.export),
    "audit_record": ("audit/<number:number>/", audit.read),
    "people": ("people/", people.People.view),
    "role": ("people/_role/", people.set_role),
    "person_add": ("people/_add/", accounts.create),
    "user_erase": ("people/_erase/", erasures.erase),
    "person": ("people/<number:number>/", people.read),
    "person_password": ("people/<number:number>/password/", accounts.set_password),
    "person_active": ("people/<number:number>/active/", accounts.set_active),
    "keys": ("keys/", keys.Keys.view),
    "key_add": ("keys/_add/", keys.create),
    "key": ("keys/<id:key_id>/", keys.read),
    "key_limit": ("keys/<id:key_id>/limit/", keys.limit),
    "key_rotate": ("keys/<id:key_id>/rotate/", keys.rotate),
    "key_revoke": ("keys/<id:key_id>/revoke/", keys.revoke),
    "admissions": ("admissions/", admission_list.Admissions.view),
    "admission": ("admissions/<id:admission_id>/", admissions.read),
    "admission_cancel": ("admissions/<id:admission_id>/cancel/", queue.cancel),
    "admission_correct": ("admissions/<id:admission_id>/correct/", corrections.correct),
    "admission_priority": ("admissions/<id:admission_id>/priority/", queue.reprioritise),
    "queue": ("queue/", queue.browse),
    "try": ("try/", trying.try_request),
}

_admin = [
    path("login/", sign_in.SignIn.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    *(
        path(route, page(view), name=name)
        for pages in (_PAGES, *(section.pages for section in sections()))
        for name, (route, view) in pages.items()
    ),
    re_path(r"^.*/$", page(nothing_here), name="nothing"),
]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index"), name="root"),
    path("admin/oidc/<slug:provider_id>/login/", oidc.start, name="openid_connect_login"),
    path("admin/oidc/<slug:provider_id>/callback/", oidc.callback, name="openid_connect_callback"),
    path("admin/", include((_admin, "admin"))),
]
