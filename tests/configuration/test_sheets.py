import csv
import io
import json
import zipfile
from datetime import time

import pytest
from openpyxl import Workbook, load_workbook

from apps.audit import revision
from apps.configuration import changes, shapes
from apps.configuration.kinds import KINDS, LISTED
from apps.configuration.sheets import exporting, importing
from apps.configuration.sheets.columns import SHEET_KINDS
from apps.tenancy.actor import operator
from tests.support import samples
from tests.support.governance import command, load, move, patch, refused, row, serving, slots

pytestmark = pytest.mark.django_db


def imported(content, name="sheet.csv", actor=None, kind=None):
    actor = actor or operator()
    sheet = importing.read(actor, content.encode() if isinstance(content, str) else content, name, kind)
    with sheet.located():
        return changes.submit(actor, sheet.edits)


def workbook(*rows, merge=None):
    book = Workbook()
    book.active.title = "Resources"
    for cells in rows:
        book.active.append(cells)
    if merge:
        book.active.merge_cells(merge)
    book.create_sheet("Notes").append(["Ask finance first"])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def exported(actor, kind, file_format):
    return exporting.export(actor, kind, kind.model.objects.all(), file_format)


@pytest.mark.parametrize(
    "text",
    [
        "id,type,capacity.dailyLimit,cost.perRequest\na,API,10000,0.01\n",
        "\ufeffid;type;capacity.dailyLimit;cost.perRequest\r\na;api;10.000;0,01\r\n",
        'Limits for 2027, draft\n\nID,Type,Daily limit,per_request,\n\n a ,Api,"10,000",$0.01,\n,,,,\n',
        "sep=;\n;id;type;dailyLimit;perRequest\n;a;API;10\u00a0000;US$ 0,01",
        'id\ttype\tdailyLimit\tperRequest\n"a"\t"API"\t1E+04\t.01',
    ],
)
def test_a_csv_as_people_save_it_gives_the_same_object(text):
    imported(text)
    assert shapes.as_data(serving("resource", "a")) == {
        "id": "a",
        "type": "API",
        "capacity": {"dailyLimit": 10_000},
        "cost": {"perRequest": "0.01"},
    }


@pytest.mark.parametrize(
    ("amount", "beside", "meant"),
    [
        ("1.500", "1.200,50", "1500.00"),
        ("1,500", "0,01", "1.50"),
        ("1,500", "1,000,000", "1500.00"),
        ("1,5E-03", "1", "0.0015"),
    ],
)
def test_the_rest_of_a_sheet_settles_what_an_amount_means(amount, beside, meant):
    imported(f"id;currency;limit\na;BRL;{amount}\nb;BRL;{beside}")
    assert serving("budget", "a").limit == meant


def test_a_workbook_gives_numbers_times_and_merged_cells_their_meaning():
    content = workbook(
        ["Limits"],
        [],
        ["id", "type", "maxConcurrency", "perRequest", "from"],
        [7, "vector store", 5.0, 0.1 + 0.2, time(9, 30)],
        ["b", None, 2],
        merge="B4:B5",
    )
    imported(content, "limits.xlsx")
    first = serving("resource", "7")
    assert (slots("7"), first.cost.per_request, first.working_hours.start) == (5, "0.30", "09:30")
    assert (serving("resource", "b").type, serving("resource", "b").cost) == ("VECTOR_STORE", None)


@pytest.mark.parametrize(
    ("text", "cell", "words"),
    [
        ("id,type,maxConcurency\na,API,1", "C1", "`capacity.maxConcurrency`"),
        ("id,type,Type\na,API,API", "C1", "twice"),
        ("id,type\na,API\nb,APE", "B3 (type)", "one of"),
        ("id,type\na,API\n\na,LLM", "A4 (id)", "twice"),
        ("id,type\n,API", "A2 (id)", "required"),
        ("id,type,dailyLimit\na,API,-1", "C2 (capacity.dailyLimit)", "not a number"),
        ("id,type,dailyLimit\na,API,1.23457E+11", "C2 (capacity.dailyLimit)", "in full"),
        ("id,type,dailyLimit\na,API,1.000", "C2 (capacity.dailyLimit)", "two ways"),
        ("id,type,dependsOn\na,API,\nb,API,a x", "C3 (dependsOn)", "'x'"),
        ("id,type,perRequest\na,API,0,01", "D2", "no heading"),
        ("id,type,dailyLimit\na,API", "C2", "fewer cells"),
        ("id;currency;limit\na;BRL;1.500", "C2 (limit)", "Type 1500 or 1.5000"),
        ("id;currency;limit\na;BRL;1,500\nb;BRL;2.5", "C2 (limit)", "two ways"),
        ("id;currency;limit\na;BRL;1.500\nb;BRL;2,5", "C2 (limit)", "two ways"),
        ("id,type,daysOff\na,API,01/02/2027", "C2 (workingHours.daysOff)", "2027-12-25"),
        ("id,currency,limit\na,USD,R$ 5", "A2 (id)", "BRL"),
        ("id,currency,limit\na,USD,5\nTotal,,5", "A3 (id)", "totals"),
        ("id,currency,user,limit,overrides\na,USD,*,5,ana", "E2 (overrides)", "pairs"),
        ("id,unit,limit\na,tokens,5", "A2 (period)", "period"),
        ("id,limit,period\na,5,day", None, "Name the file"),
        ('id,type\n"a,API', None, "Row 2"),
        ("name,type\na,API", None, "`id`"),
        ("id,type\n", None, "no rows"),
    ],
)
def test_a_sheet_that_cannot_be_read_for_sure_names_the_cell_and_changes_nothing(text, cell, words):
    with refused(400, cell, words):
        imported(text)
    assert revision.current() == 0


@pytest.mark.parametrize("value", ["=2+3", "#REF!"])
def test_a_formula_with_no_result_is_never_read_as_no_limit(value):
    with refused(400, "Resources!C2", "formula"):
        imported(workbook(["id", "type", "maxConcurrency"], ["a", "API", value]), "a.xlsx")


def test_a_damaged_or_oversize_sheet_is_refused():
    with refused(400, saying="not an XLSX"):
        imported("id,type", "a.xlsx")
    with refused(413):
        imported("id,type\n" + "a,API\n" * 20_001)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (33 * 2**20))
    with refused(413):
        imported(packed.getvalue(), "a.xlsx")


def test_an_absent_column_keeps_its_field_and_an_empty_cell_clears_it(world):
    imported("id,name,maxConcurrency\nacme-api,Ours,\n", actor=world.owner)
    resource = serving("resource", "acme-api")
    assert (resource.name, slots("acme-api"), resource.depends_on) == ("Ours", None, ("shared-api",))
    imported("id,overrides\ncap,acme=1", "budgets.csv")
    assert serving("budget", "cap").overrides == {"acme": "1.00"}


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@pytest.mark.parametrize("kind", SHEET_KINDS, ids=lambda kind: kind.key)
def test_every_field_survives_export_and_import(kind, file_format):
    data = samples.configuration(LISTED)
    data["budgets"][-1] |= {"warnAtPercent": [], "limit": "1.234", "overrides": {" x ": "5.678"}}
    load(json.dumps(data))
    content, original = exported(operator(), kind, file_format), row(kind.name, f"full-{kind.name}")
    kind.model.objects.filter(id=original.id).update(state="RETIRED")
    sheet = importing.read(operator(), content, f"sheet.{file_format}")
    assert original.entity in [edit.entity for edit in sheet.edits]


def test_windows_are_typed_as_pairs():
    typed = "priority=low; from=22:00; to=06:00 | priority=BACKGROUND; days=SAT, SUN"
    imported(f'id,type,windows\na,API,"{typed}"')
    night, weekend = row("resource", "a").entity.windows
    assert (night.priority, night.start, night.end, weekend.days) == ("LOW", "22:00", "06:00", ("SAT", "SUN"))
    with refused(400, "B2 (windows)", "form"):
        imported('id,windows\na,"priority=LOW; form=22:00"')


def test_exported_text_is_never_a_formula():
    names = ["=1+1", "==1", "+1", "-1", "@SUM(A1)", " =1", "a;=1"]
    load(json.dumps({"resources": [{"id": f"r{i}", "type": "API", "name": n} for i, n in enumerate(names)]}))
    text = exported(operator(), KINDS["resource"], "csv").decode()
    for separator in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
        assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))] == []
    book = load_workbook(io.BytesIO(exported(operator(), KINDS["resource"], "xlsx")))
    assert [cell.data_type for cell in book["resources"]["B"]] == ["s"] * 8
    assert imported(text) is None


def test_a_tenant_exports_only_what_it_sees_and_imports_only_what_it_edits(world):
    texts = [exported(world.owner, kind, "csv").decode() for kind in SHEET_KINDS]
    assert "globex" not in "".join(texts)
    assert "vault:a" not in texts[0]
    assert [imported(text, actor=world.owner) for text in texts] == [None] * 3
    with refused(403, "A3 (id)"):
        imported("id,maxConcurrency\nacme-api,9\nshared-api,9", actor=world.owner)
    assert slots("acme-api") == 3


def test_the_commands_take_sheets_and_prune_only_their_kind(world, tmp_path):
    command("export", "--output", tmp_path / "all.xlsx")
    assert command("apply", tmp_path / "all.xlsx", "--prune") == "No changes.\n"
    (tmp_path / "q.csv").write_text("id,limit\nacme-imposed,5")
    command("apply", tmp_path / "q.csv", "--kind", "quotas", "--prune", "--force")
    assert (serving("quota", "acme-imposed").limit, serving("quota", "acme-users")) == (5, None)
    assert serving("budget", "cap")


def formatted(headings, cells, number_format, tab="Budgets"):
    """An object whose last cell has that format."""
    book = Workbook()
    book.active.title = tab
    book.active.append(headings)
    book.active.append(cells)
    book.active.cell(2, len(cells)).number_format = number_format
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("number_format", "currency"),
    [
        ('"R$" #,##0.00', "BRL"),
        (r'_-"R$"\ * #,##0.00_-;\-"R$"\ * #,##0.00_-;_-"R$"\ * "-"??_-;_-@_-', "BRL"),
        ("[$R$-416] #,##0.00;[Red]-[$R$-416] #,##0.00", "BRL"),
        (r"\R\$ 0", "BRL"),
        (r"#,##0.00\ [$€-407]", "EUR"),
        ("£#,##0", "GBP"),
        ("[$CHF] 0.00", "CHF"),
    ],
)
def test_a_currency_in_a_cells_format_counts_as_in_a_csv(number_format, currency):
    with refused(400, None, f"marked as {currency}, but its currency is USD"):
        imported(formatted(["id", "limit"], ["b", 5000], number_format), "b.xlsx")
    imported(formatted(["id", "currency", "limit"], ["b", currency, 5000.125], number_format), "b.xlsx")
    assert serving("budget", "b").limit == "5000.125"


@pytest.mark.parametrize(
    "number_format", ["General", "[$-416]#,##0.00", "$#,##0_);($#,##0)", '0,"k"', "0.0E+00"]
)
def test_any_other_format_leaves_the_amount_alone(number_format):
    imported(formatted(["id", "limit"], ["b", 5000], number_format), "b.xlsx")
    assert serving("budget", "b").limit == "5000.00"


def test_a_word_in_the_format_of_a_count_is_no_currency():
    imported(formatted(["id", "period", "limit"], ["b", "DAY", 5000], '#,##0 "tokens"', "Quotas"), "q.xlsx")
    assert serving("quota", "b").limit == 5000


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [(1, "0%", "100%"), (5, "[$¥-411]0", "5¥"), (5, r'#,##0.00\ "zł"', "5 zł"), (5, 'General" kr"', "5 kr")],
)
def test_what_a_csv_would_refuse_is_refused_in_a_workbook(value, number_format, shown):
    with refused(400, "Budgets!B2 (limit)", f"'{shown}' is not a number"):
        imported(formatted(["id", "limit"], ["b", value], number_format), "b.xlsx")


@pytest.mark.parametrize(
    ("value", "number_format", "percent"), [(1, "0%", 100), (0.8, "0.0%", 80), (80, '0"%"', 80)]
)
def test_a_percentage_is_the_one_that_is_shown(value, number_format, percent):
    imported(formatted(["id", "limit", "warnAtPercent"], ["b", 10, value], number_format), "b.xlsx")
    assert serving("budget", "b").warn_at_percent == (percent,)


def test_an_id_keeps_the_zeros_that_are_shown():
    imported(formatted(["limit", "id"], [10, 7], "000"), "b.xlsx")
    assert serving("budget", "007")


def test_one_long_text_in_many_cells_is_refused():
    with refused(413):
        imported(workbook(["id", "name"], *[["a", "x" * 32_000]] * 1100), "r.xlsx")
    with refused(413):
        imported(workbook(["id", "name"], ["a", "x" * 32_000], *[["b"]] * 1100, merge="B2:B1102"), "r.xlsx")


def test_rates_are_written_by_the_names_that_answers_give_them():
    imported('id,type,rates\napi,API,"imagesPerMinute=1 500; tokensPerDay=9"')
    assert shapes.as_data(serving("resource", "api").capacity.rates) == [
        {"unit": "images", "per": "MINUTE", "limit": 1500},
        {"unit": "TOKENS", "per": "DAY", "limit": 9},
    ]
    assert b"imagesPerMinute=1500; tokensPerDay=9" in exported(operator(), KINDS["resource"], "csv")
    with refused(400, "C2 (capacity.rates)", "pagesPerMinute=600"):
        imported("id,type,rates\napi,API,images=5")


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@pytest.mark.parametrize("is_retired", [False, True])
def test_an_earlier_export_neither_undoes_an_edit_nor_revives(world, tmp_path, file_format, is_retired):
    path, before = tmp_path / f"budgets.{file_format}", serving("budget", "cap")
    path.write_bytes(exported(world.admin, KINDS["budget"], file_format))
    if is_retired:
        move(world.admin, "budget", "cap", "RETIRED")
    else:
        patch(world.admin, "budget", "cap", name="Later")
    with refused("STALE_EDIT", saying="cap was changed or retired"):
        imported(path.read_bytes(), path.name)
    command("apply", path, "--force")
    assert serving("budget", "cap") == before


def test_an_edited_export_imports_and_a_repeat_changes_nothing(world):
    text = f"id,maxConcurrency,version\nacme-api,9,{row('resource', 'acme-api').version}"
    assert imported(text)
    assert (imported(text), slots("acme-api")) == (None, 9)
