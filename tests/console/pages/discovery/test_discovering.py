from django.core.files.uploadedfile import SimpleUploadedFile

from apps.configuration.models import Capability, Resource
from tests.console.scene import Visitor

DOCUMENT = b"openapi: 3.1.0\ninfo: {title: Leads}\npaths: {/leads: {get: {operationId: list}}}\n"


def upload(content):
    page = Visitor("admin").open("/admin/discovery/")
    return page.press("preview", file=SimpleUploadedFile("leads.yaml", content))


def test_a_document_is_previewed_and_then_saved_as_drafts(world):
    previewed = upload(DOCUMENT)
    assert "leads.list" in previewed.text
    assert not Resource.objects.filter(id="leads").exists()
    previewed.press("save")
    assert {Resource.objects.get(id="leads").state, Capability.objects.get(id="leads.list").state} == {
        "DRAFT"
    }
    assert "Nothing would change" in upload(DOCUMENT).text


def test_another_file_is_refused(world):
    assert "no OpenAPI document" in upload(b"id,type\n").text
