"""The two tenants at work, and a way to visit the admin as each person around them."""

from datetime import timedelta

from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.test import Client
from django.utils import timezone

from apps.admission import top_ups
from apps.admission.storage.ids import new_id
from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.audit.models import AuditRecord
from apps.configuration import changes, raises, shapes
from apps.kernel.model.periods import to_ms
from apps.kernel.model.requests import AdmissionRequest, Caller, Report
from apps.kernel.model.top_ups import TopUpRequest
from tests.console.browsing import Page
from tests.console.rules import of_sections
from tests.factories import BudgetFactory, KeyFactory, RaiseRequestFactory
from tests.support.governance import set_slots


class Scene:
    """acme and globex each run two calls on the shared resource, and each has one waiting for two slots."""

    def __init__(self, world):
        self.world = world
        self.running, *_others = [admit(each, userId=f"{each}-user") for each in ("acme", "globex") * 2]
        self.waiter = admit("acme", concurrency=2, idempotencyKey="acme-key", executionId="acme-run")
        self.others_waiter = admit("globex", concurrency=2, executionId="globex-run")
        self.change = set_slots(world.owner, "acme-api", 4)
        self.pending = set_slots(world.owner, "acme-vault", 1)
        self.record = AuditRecord.objects.filter(change_id=self.change.pk).first()
        self.key = KeyFactory(by=world.owner, name="acme-bot", tenants=("acme",))
        KeyFactory(by=world.outsider, name="globex-bot", tenants=("globex",))
        self.request = RaiseRequestFactory(by=world.owner, reason="acme grows")
        RaiseRequestFactory(by=world.outsider, tenant="globex", reason="globex grows")
        BudgetFactory(by=world.admin, id="wallet", tenant="*", agent="payer", period="PREPAID")
        for tenant in ("acme", "globex"):
            top_ups.add(
                world.admin, "wallet", TopUpRequest(amount="7", tenant=tenant, reason=f"{tenant} paid")
            )
            until = timezone.now() + timedelta(hours=1)
            given = raises.Raise(kind="budget", id="cap", value=tenant, limit="800", until=until)
            changes.submit(world.admin, [raises.raising(world.admin, given)])
        for prepare in of_sections("prepare"):
            prepare(self)


def admit(tenant, resource="shared-api", concurrency=1, **fields):
    asked = {"requirements": [{"resourceId": resource, "concurrency": concurrency}], "leaseMs": 600_000}
    request = shapes.read(asked | fields, AdmissionRequest)
    id_ = new_id(to_ms(timezone.now()))
    return process.run(Job(lambda replica: replica.kernel.admit(Caller("key:test"), tenant, request, id_)))


def complete(answer):
    job = Job(lambda replica: replica.kernel.complete(Caller("key:test"), answer.admission_id, Report()))
    return process.run(job)


class WholeClient(Client):
    """Reads a streamed download to its end, so that it can be checked like any page."""

    def request(self, **request):
        reply = super().request(**request)
        if not reply.streaming:
            return reply

        async def read():
            return b"".join([chunk async for chunk in reply.streaming_content])

        return HttpResponse(async_to_sync(read)(), headers=reply.headers)


class Visitor:
    """Follows redirects, and submits a page's form with what it already holds."""

    def __init__(self, name=None, **headers):
        self.client = WholeClient(headers=headers)
        if name:
            self.client.force_login(
                User.objects.get(username=name), "django.contrib.auth.backends.ModelBackend"
            )

    def open(self, path):
        return self._show(self.client.get(path, follow=True))

    def press(self, step="", typed=None, **more):
        sent = self.page.fields | {"step": step} | (typed or {}) | more
        return self._show(self.client.post(self.address, sent, follow=True))

    def save(self, path, typed=None, **more):
        """Opens a form, previews it and saves it."""
        self.open(path)
        self.press("preview", typed, **more)
        assert "previewed" in self.page.fields, self.text
        return self.press("save")

    @property
    def text(self):
        return self.page.text

    def _show(self, response):
        assert response.status_code == 200, Page(response.text).text
        self.response, self.page = response, Page(response.text)
        self.address = response.wsgi_request.get_full_path()
        return self
