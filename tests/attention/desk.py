"""The real kernel and the real sweep, in this process, one step at a time."""

import uuid
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.attention import wording, workers
from apps.attention.delivery import sending
from apps.attention.models import Delivery, Item, Receiver
from apps.attention.sweep import Sweeper
from apps.configuration import changes, edits, shapes
from apps.kernel.model.requests import AdmissionRequest, Caller, Report
from apps.tenancy import access
from tests.console.scene import admit

CALLER = Caller("key:test")


class Desk:
    """Causes count at once, and items close at once, unless a test says otherwise."""

    def __init__(self, world):
        self.world = world
        self.sweeper = Sweeper()
        for queue in workers.QUIET_AFTER:
            workers.check_in(queue)
        self.set_alerts(sustainedForMs=0, calmForMs=0)
        self.sweep()

    def set_alerts(self, **fields):
        changes.submit(self.world.admin, [edits.patch_settings({"alerts": fields})])

    def sweep(self):
        """Twice: the second hands on the events that the first wrote. Gives the unresolved items."""
        self.sweeper.sweep()
        self.sweeper.sweep()
        return list(Item.objects.exclude(status="RESOLVED"))

    def titles(self, actor=None):
        self.sweep()
        rows = access.visible(actor or self.world.admin, Item).exclude(status="RESOLVED")
        return [wording.say(item, item.title) for item in rows]

    def finish(self, answer, outcome="SUCCESS"):
        report = Report(outcome=outcome)
        return process.run(Job(lambda replica: replica.kernel.complete(CALLER, answer.admission_id, report)))

    def spend(self, tenant, cost, **fields):
        self.finish(admit(tenant, requirements=[{"resourceId": "shared-api", "cost": cost}], **fields))

    def fail(self, tenant, resource, count, outcome="FAILURE"):
        """All start before the first ends, as in a real outage."""
        request = shapes.read({"requirements": [{"resourceId": resource}]}, AdmissionRequest)
        report = Report(outcome=outcome)

        def start(replica, many):
            return [replica.kernel.admit(CALLER, tenant, request, str(uuid.uuid4())) for _ in range(many)]

        def end(replica, answers):
            return [replica.kernel.complete(CALLER, each.admission_id, report) for each in answers]

        sizes = [min(1000, count - done) for done in range(0, count, 1000)]
        groups = [process.run(Job(lambda replica, size=size: start(replica, size))) for size in sizes]
        for group in groups:
            process.run(Job(lambda replica, group=group: end(replica, group)))
            self.sweep()

    def pass_minutes(self, minutes):
        """For the items: their times move back."""
        columns = ("closes_at", "unanswered_since", "snoozed_until", "resolved_at")
        Item.objects.update(**{each: F(each) - timedelta(minutes=minutes) for each in columns})
        return self.sweep()

    def deliver(self):
        self.sweep()
        for thread in sending.start_senders():
            thread.join()

    def end_rests(self):
        Receiver.objects.update(not_before=timezone.now())
        Delivery.objects.update(due_at=timezone.now())


def history(item):
    return [note.action for note in item.notes.all()]
