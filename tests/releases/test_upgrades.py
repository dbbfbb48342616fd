"""Every release's database opens whole in this version. A released fixture is never made again."""

import json
from pathlib import Path

import msgspec
import pytest
import yaml

from apps.admission.models import Admission
from apps.attention.cause import evidence_of
from apps.attention.models import Item
from capacity_platform.backups import archive, restoring
from tests.support.clock import StoppedClock

FIXTURES = sorted(Path(__file__).parent.glob("*.zip"))


def as_far_as(then, now):
    """`now`, without the fields that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as(then[name], now[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def test_there_is_a_fixture():
    assert FIXTURES


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_released_database_opens_whole(path, new_stack):
    stack, then = new_stack(web=0), json.loads(path.with_suffix(".json").read_text())
    with stack.orm(), archive.reading(path) as (file, manifest):
        restoring.restore(file, manifest, replace=False)
        assert all(each.decoded().state == each.state for each in Admission.objects.all())
        assert all(msgspec.to_builtins(evidence_of(each)) == each.evidence for each in Item.objects.all())
    assert stack.sql("SELECT keeps_all_detail FROM admission_head") == [(path.stem == "0.1.0",)]
    assert (
        stack.sql("SELECT FROM admission_steps_strays UNION ALL SELECT FROM admission_settled_strays") == []
    )
    for name, table in manifest.tables.items():
        assert stack.sql(f"SELECT count(*) FROM {name}")[0][0] >= table.rows, name
    configuration = yaml.safe_load(then["configuration"])
    assert as_far_as(configuration, yaml.safe_load(stack.command("export"))) == configuration

    StoppedClock(stack)  # far ahead, so that the test goes the same way in every year
    stack.start_web()
    api = stack.caller(then["key"])
    for address, answer in then["answers"].items():
        assert as_far_as(answer, api.get(address).json) == answer
    again = api.admit("api", idempotencyKey="SUCCESS", userId="joão")
    assert (again["replayed"], again["state"]) == (True, "COMPLETED")
    assert api.admit("paused")["state"] == "WAITING_RESOURCE"
    assert api.act(api.admit("api"), "complete")["state"] == "COMPLETED"
    admin = stack.caller(stack.key(role="admin"))
    for name in ("admissions", "attention-items", "audit-records", "events", "raise-requests", "webhooks"):
        assert admin.get(f"/api/v1/{name}")["results"], name
    assert "No difference" in stack.command("verify")
    assert "Traceback" not in stack.log()
