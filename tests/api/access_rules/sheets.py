from apps.configuration.kinds import KINDS
from tests.api.access_rules import OWNERS, READERS, Attempt, made, own_list


def importing(c, kind):
    target = made(c, kind)
    return Attempt(OWNERS, body=f"id,name\n{target},New\n".encode(), names=target)


def importing_workbook(c, _kind):
    """What the tenant exports, with one row renamed since."""
    target = made(c, KINDS["resource"])
    workbook = c.owner.get(f"/sheets/resources?format=xlsx&q={target}").content
    c.admin.patch(f"/resources/{target}", {"name": "Renamed"})
    return Attempt(OWNERS, body=workbook, shared=True)


RULES = {
    "export_workbook": own_list(READERS),
    "import_workbook": importing_workbook,
    "export_sheet": own_list(READERS),
    "import_sheet": importing,
}
