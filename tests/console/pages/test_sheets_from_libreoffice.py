"""Importing what LibreOffice Calc has opened and saved, in English and in Portuguese."""

import io
import subprocess
from pathlib import Path

import pytest
from openpyxl import Workbook

from tests.console.pages.test_sheets import upload
from tests.console.scene import Visitor
from tests.support.governance import patch, serving
from tests.support.programs import program

LOCALE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item>
</oor:items>"""
CSV = {"en-US": "44,34,76", "pt-BR": "59,34,76"}
"""Calc's codes for a comma or a semicolon, the quotation mark, and UTF-8."""


@pytest.fixture(scope="module", params=CSV)
def calc(request, tmp_path_factory):
    """`calc.save(files, extension)` opens each file and saves it in that format."""
    return Calc(request.param, tmp_path_factory.mktemp("calc"))


class Calc:
    def __init__(self, locale, folder):
        self.locale, self.folder = locale, folder
        (folder / "user").mkdir()
        (folder / "user" / "registrymodifications.xcu").write_text(LOCALE.format(locale))

    def save(self, files, extension):
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
        saved_as = f"csv:Text - txt - csv (StarCalc):{CSV[self.locale]}" if extension == "csv" else extension
        command = [program("soffice"), f"-env:UserInstallation={self.folder.as_uri()}", "--headless"]
        command += ["--convert-to", saved_as, "--outdir", "saved", *files]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, timeout=120)
        return [(self.folder / "saved" / f"{Path(name).stem}.{extension}").read_bytes() for name in files]


def typed_by_hand():
    """With the formats that people give their cells, a formula, and a line of title."""
    book = Workbook()
    tab = book.active
    tab.append(["Preços de 2027"])
    tab.append(["id", "name", "type", "capacity.dailyLimit", "cost.currency", "cost.perRequest", "adaptive"])
    tab.append(["ocr", "Cartório; São João", "API", "=12*1000", "USD", 1234.5, False])
    tab.append(["lookup", 'A "fast", cheap one', "API", 1500, "USD", 0.015, False])
    for address, shown_as in {"D3": "#,##0", "D4": "#,##0", "F3": '"US$" #,##0.00'}.items():
        tab[address].number_format = shown_as
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_what_calc_saves_is_read_as_it_was_shown(world, calc, extension):
    prices = {"perRequest": "1.125", "perMillionInputTokens": "0.000000007", "perSearch": "1500"}
    patch(world.admin, "resource", "acme-api", name="Ação nº 1", cost=prices, capacity={"dailyLimit": 10**6})
    admin = Visitor("admin")
    files = {"exported.xlsx": admin.client.get("/admin/resources/_export/xlsx/").content}
    exported, typed = calc.save(files | {"typed.xlsx": typed_by_hand()}, extension)
    if extension == "csv":
        assert {"en-US": b"1,234.50", "pt-BR": b"1.234,50"}[calc.locale] in typed

    assert "Nothing would change" in upload(admin, exported, f"resources.{extension}").text
    assert "previewed" in upload(admin, typed, f"resources.{extension}").page.fields, admin.text
    admin.press("save")
    read = [
        (each.name, each.capacity.daily_limit, each.cost.per_request)
        for each in (serving("resource", "ocr"), serving("resource", "lookup"))
    ]
    assert read == [("Cartório; São João", 12_000, "1234.50"), ('A "fast", cheap one', 1500, "0.015")]
