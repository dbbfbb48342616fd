import shutil
from types import SimpleNamespace

from apps.admission.ledger import retention
from apps.attention.sweep import Sweeper
from apps.insights.metrics.scrape import exposition
from apps.insights.rollups import charging, keeper
from capacity_platform.doctor import workers
from tests.admission.site import Site


def kinds(desk):
    return {each.alert: each.get_severity_display() for each in desk.sweep()}


def metric(actor, name):
    lines = exposition(actor).decode().splitlines()
    return next((float(each.split()[-1]) for each in lines if each.startswith(f"capacity_{name} ")), None)


def test_a_disk_that_fills_up_is_a_warning_and_then_critical(desk, settings, tmp_path, monkeypatch):
    settings.DATABASE_FOLDER = tmp_path
    for gib, severity in ((50, None), (3, "Warning"), (0, "Critical")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, gib=gib: SimpleNamespace(free=gib * 2**30))
        assert kinds(desk).get("DISK_NEARLY_FULL") == severity
        assert metric(desk.world.admin, "disk_free_bytes") == gib * 2**30
    assert (desk.titles(desk.world.owner), metric(desk.world.owner, "disk_free_bytes")) == ([], None)


def test_stalled_roll_ups_and_retention_are_told_until_they_have_caught_up(desk, monkeypatch):
    desk.spend("acme", "1")
    Site().age_records(14)
    desk.sweeper = Sweeper()
    assert kinds(desk).keys() == {"ROLLUPS_STALLED", "RETENTION_STALLED"}
    assert [each.level for each in workers.keeping_up()] == ["problem"] * 2
    with monkeypatch.context() as broken:
        broken.setattr(charging.Tally, "store", lambda *_: 1 / 0)
        assert metric(desk.world.admin, 'upkeep_lag_seconds{task="rollups"}') > 400 * 86400
    assert 390 < metric(desk.world.admin, 'upkeep_lag_seconds{task="retention"}') / 86400 < 400
    assert keeper.catch_up(30)
    retention.prune()
    desk.sweeper = Sweeper()
    assert kinds(desk) == {}
    assert [each.level for each in workers.keeping_up()] == ["ok"] * 2
