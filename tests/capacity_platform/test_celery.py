from apps.audit import tasks
from capacity_platform.celery import Timetable, app, timetable
from capacity_platform.queues import QUEUES


def test_every_scheduled_task_exists_and_has_a_worker():
    for entry in timetable().values():
        task = app.tasks[entry["task"]]
        queue = entry.get("options", {}).get("queue") or getattr(task, "queue", "default")
        assert queue in {each.name for each in QUEUES}


def test_beat_follows_the_entries_that_an_app_declares(monkeypatch):
    entry = {"task": "apps.audit.tasks.prune", "schedule": 5}
    monkeypatch.setattr(tasks, "SCHEDULE", {"often": entry}, raising=False)
    assert {"keep-time", "audit.often"} <= Timetable(app).schedule.keys()
