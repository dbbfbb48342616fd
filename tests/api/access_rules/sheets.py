from io import BytesIO

from openpyxl import load_workbook

from apps.configuration.kinds import KINDS
from tests.api.access_rules import OWNERS, READERS, Attempt, made, own_list


def importing(c, kind):
    target = made(c, kind)
    # These two cells have the shape of a new budget, and whoever adds an object is told that its id is taken.
    return Attempt(
        OWNERS, body=f"id,name\n{target},New\n".encode(), names=target, shared=kind is KINDS["budget"]
    )


def importing_workbook(c, _kind):
    """What the tenant exports, with its row renamed."""
    target = made(c, KINDS["resource"])
    workbook = load_workbook(BytesIO(c.owner.get(f"/sheets/resources?format=xlsx&q={target}").content))
    header, row = workbook.active.rows
    row[[cell.value for cell in header].index("name")].value = "Renamed"
    workbook.save(saved := BytesIO())
    return Attempt(OWNERS, body=saved.getvalue(), shared=True)


RULES = {
    "Workbook.list": own_list(READERS),
    "Workbook.create": importing_workbook,
    "Sheet.list": own_list(READERS),
    "Sheet.create": importing,
}
