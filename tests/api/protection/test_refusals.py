import pytest

from apps.api.protection import refusals


def test_refusals_go_at_once_until_they_are_a_flood_and_never_wait_over_a_second(monkeypatch):
    monkeypatch.setattr(refusals, "monotonic", lambda: 100)
    paced = refusals.Refusals()
    delays = [paced.delay_seconds() for _ in range(5000)]
    assert (delays[190], delays[699], max(delays)) == pytest.approx((0, 0.5, 1))
    monkeypatch.setattr(refusals, "monotonic", lambda: 102)
    assert paced.delay_seconds() == 0
