"""The names of those who did something, where only their ids were stored."""

from collections.abc import Collection

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from apps.kernel.model.records import SYSTEM
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.models import ApiKey


def names(viewer: Actor, ids: Collection[str]) -> dict[str, str]:
    """A key that has no name, or that the viewer may not see, goes by its id."""

    def of_kind(prefix: str) -> set[str]:
        return {each.removeprefix(prefix) for each in ids if each.startswith(prefix)}

    people = User.objects.filter(pk__in=of_kind("user:")).values_list("pk", "username")
    keys = access.visible(viewer, ApiKey).filter(pk__in=of_kind("key:")).exclude(name="")
    return {
        **{each: each for each in ids},
        **{f"user:{pk}": name for pk, name in people},
        **{f"key:{pk}": f"{name} (key:{pk})" for pk, name in keys.values_list("pk", "name")},
        SYSTEM: _("The platform"),
    }
