"""The kinds of configuration. A new kind needs its model and one line here."""

from dataclasses import dataclass

from apps.configuration import models
from apps.kernel.schema import Entity
from apps.tenancy.governed import Governed
from apps.tenancy.models import Tenant


@dataclass(frozen=True, eq=False)
class Kind:
    """`key` is the list that holds its objects, in the file and in `Configuration`."""

    key: str
    model: type[Governed]

    @property
    def name(self) -> str:
        return self.model.__name__.lower()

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
    Kind("resources", models.Resource),
    Kind("capabilities", models.Capability),
    Kind("quotas", models.Quota),
    Kind("budgets", models.Budget),
)
"""An object's tenant follows from objects of its own or an earlier kind."""

KINDS = {kind.name: kind for kind in (SETTINGS, *LISTED)}


def kind_of(row: Governed | type[Governed]) -> Kind:
    return KINDS[str(row._meta.model_name)]
