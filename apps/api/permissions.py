"""The least role that a key must hold in some tenant. Which rows it then reaches is for `tenancy.access`."""

from typing import Any

from rest_framework.permissions import SAFE_METHODS, BasePermission

from apps.tenancy.actor import ROLES, Role


class HasRole(BasePermission):
    to_read: Role = "viewer"
    to_write: Role = "owner"

    def role_for(self, method: str) -> Role:
        return self.to_read if method in SAFE_METHODS else self.to_write

    def has_permission(self, request: Any, view: Any) -> bool:
        role = self.role_for(request.method)
        self.message = f"This call needs a key with the role {' or '.join(ROLES[ROLES.index(role) :])}."
        return bool(request.auth.holds_anywhere(role))


def needs(*, read: Role = "viewer", write: Role = "owner") -> list[type[BasePermission]]:
    """For `permission_classes`."""
    return [type("HasRole", (HasRole,), {"to_read": read, "to_write": write})]
