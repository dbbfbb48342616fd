"""The kinds of configuration. A new kind needs its model and one line here."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.text import camel_case_to_spaces

from apps.configuration import models
from apps.kernel.model.schema import Entity
from apps.tenancy.governed import Governed
from apps.tenancy.models import Tenant


@dataclass(frozen=True, eq=False)
class Kind:
    """`key` is the list that holds its objects, in the file; `attribute`, in `Configuration`."""

    key: str
    model: type[Governed]

    @property
    def name(self) -> str:
        return self.model.__name__.lower()

    @cached_property
    def attribute(self) -> str:
        return snake_case(self.key)

    @property
    def shape(self) -> type[Entity]:
        return self.model.shape

    @property
    def label(self) -> str:
        return str(self.model._meta.verbose_name)


SETTINGS = Kind("settings", models.Settings)
LISTED = (
    Kind("owners", models.Owner),
    Kind("classifications", models.Classification),
    Kind("tenants", Tenant),
    Kind("units", models.Unit),
    Kind("sheddingPolicies", models.SheddingPolicy),
    Kind("resources", models.Resource),
    Kind("pools", models.Pool),
    Kind("capabilities", models.Capability),
    Kind("workClasses", models.WorkClass),
    Kind("quotas", models.Quota),
    Kind("budgets", models.Budget),
)

KINDS = {kind.name: kind for kind in (SETTINGS, *LISTED)}


def snake_case(name: str) -> str:
    return camel_case_to_spaces(name).replace(" ", "_")


def kind_of(row: Governed | type[Governed]) -> Kind:
    return KINDS[str(row._meta.model_name)]
