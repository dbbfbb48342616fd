from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError


def with_window(site, **window):
    site.stack.apply({"resources": [{"id": site.api, "type": "API", "windows": [window]}]})


def test_a_window_in_a_file_defers_its_priority_alone(site):
    opens, closes = (f"{datetime.now(UTC) + timedelta(hours=each):%H:%M}" for each in (2, 4))
    with_window(site, priority="LOW", to=closes, **{"from": opens})
    asked = {"requirements": [{"resourceId": site.api}]}
    assert site.planner.post("/api/v1/admissions", asked | {"priority": "LOW"})["reason"] == "OUTSIDE_WINDOW"
    assert site.second.post("/api/v1/admissions", asked)["decision"] == "ADMIT"


@pytest.mark.parametrize(
    ("window", "field"),
    [
        ({"to": "06:00"}, "priority"),
        ({"workClass": "none"}, "workClass"),
        ({"priority": "LOW", "to": "00:00"}, "from"),
    ],
)
def test_a_bad_window_names_its_field(site, window, field):
    with pytest.raises(CommandError, match=rf"windows\[0\]\.{field}"):
        with_window(site, **window)
