import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.console.pages.sheets import MAX_BYTES
from tests.console.scene import Visitor
from tests.support.governance import patch, serving, set_slots, slots


def upload(visitor, content, name="resources.csv"):
    return visitor.open("/admin/resources/_import/").press("preview", file=SimpleUploadedFile(name, content))


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_an_export_imports_back_with_no_difference(world, extension):
    owner = Visitor("owner")
    exported = owner.client.get(f"/admin/resources/_export/{extension}/").content
    assert "Nothing would change" in upload(owner, exported, f"resources.{extension}").text


def test_a_bad_cell_is_named_and_nothing_is_imported(world):
    admin = upload(Visitor("admin"), b"id,type,dependsOn\nfirst,API,\nsecond,API,missing\n")
    assert "C3 (dependsOn): There is no resource 'missing'" in admin.text
    assert serving("resource", "first") is None


def test_an_import_is_stale_if_an_object_changed_after_its_preview(world):
    owner = upload(Visitor("owner"), b"id,capacity.maxConcurrency\nacme-api,9\n")
    set_slots(world.admin, "acme-api", 1)
    assert "has changed since" in owner.press("save").text
    assert slots("acme-api") == 1


@pytest.mark.parametrize(("size", "message"), [(0, "empty"), (MAX_BYTES + 1, "at most 1.5 MB")])
def test_an_empty_or_huge_file_is_refused(world, size, message):
    assert message in upload(Visitor("admin"), b"x" * size).text


def test_the_audit_export_follows_its_filters_and_holds_no_formula(world):
    patch(world.admin, "resource", "acme-api", name="Renamed")
    owner = Visitor("owner").open("/admin/resources/acme-api/edit/")
    owner.press("preview", name="Again").press("save", reason="=1+1")
    _header, line = owner.client.get("/admin/audit/_export/?q=1%2B1").text.splitlines()
    assert ",'=1+1," in line


def test_an_import_lists_all_its_errors_at_once_in_the_sheets_own_words(world):
    rows = [
        "id,type,capacity.maxConcurrency,cost.perRequest,dependsOn,adaptive",
        "cells,API,many,free,,",
        "rule,API,,,,true",
        "unknown,API,1,,missing,",
        "again,API,1,,absent,",
        "sound,API,1,,cells,",
    ]
    text = upload(Visitor("admin"), "\n".join(rows).encode()).text
    assert re.findall(r"([A-F][0-9]) \(", text) == ["C2", "D2", "F3", "E4", "E5"]
    assert "F3 (adaptive): It needs a capacity.maxConcurrency" in text
    text = upload(Visitor("admin"), b"id,tipe,nam\na,API,b").text
    assert text.count("Unknown column") == 2
