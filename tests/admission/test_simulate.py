import io
import json
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

WORKLOADS = Path(__file__).parents[2] / "examples" / "workloads"
SATURATED_THROUGHOUT = ("02", "03", "04", "05", "07", "08", "09")


def simulate(path, *options):
    printed = io.StringIO()
    call_command("simulate", str(path), *options, stdout=printed)
    return printed.getvalue()


def runs(path, *options):
    return [json.loads(line) for line in simulate(path, "--json", *options).splitlines()]


@pytest.mark.parametrize("path", sorted((WORKLOADS / "overload").iterdir()), ids=lambda path: path.stem)
def test_each_overload_scenario_beats_accepting_everything_and_spares_critical_work(path):
    controlled, baseline = runs(path, "--baseline")
    name = "reviewers" if "reviewers" in path.name else "model"
    goodput = [
        next(each["goodput"] for each in run["resources"] if each["id"] == name)
        for run in (controlled, baseline)
    ]
    assert goodput[0] > goodput[1]
    if path.name.startswith(SATURATED_THROUGHOUT):
        assert goodput[0] >= 0.93
    for stream in controlled["streams"]:
        assert stream["received"] == sum(stream["outcomes"].values())
    payroll = controlled["streams"][-1]
    failed = payroll["outcomes"].get("FAILED", 0) if "failureRate" in path.read_text() else 0  # By the model.
    assert payroll["onTime"] == payroll["received"] - payroll["outcomes"].get("OPEN", 0) - failed > 0


def test_a_thousand_reviews_at_a_hundred_a_day_end_on_the_tenth_working_day():
    [report] = runs(WORKLOADS / "human-review.yaml")
    assert report["streams"][0]["lastEndMs"] // 86_400_000 == 11
    assert report["estimateError"] < 0.01


def test_it_prints_tables_and_draws_the_chart(tmp_path):
    chart = tmp_path / "goodput.svg"
    printed = simulate(WORKLOADS / "goodput.yaml", "--load", "0.1,0.2", "--baseline", "--chart", str(chart))
    assert printed.count("Utilisation") == 4
    assert chart.read_text().count("<polyline") == 2


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("perSecond", "perSecnd", r"`perSecond`.*line 13"),
        ("resourceId: model", "resourceId: modle", "modle.*line 11"),
        ("tenant: sales", "tenant: nobody", "nobody.*line 10"),
        ("type: LLM", "type: LLM, dependsOn: [model]", "cycle.*line 7"),
        ("durationMs: 120000", "durationMs: 30000000000", "jobs.*line 2"),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(tmp_path, old, new, named):
    path = tmp_path / "workload.yaml"
    path.write_text((WORKLOADS / "goodput.yaml").read_text().replace(old, new))
    with pytest.raises(CommandError, match=named):
        simulate(path)


def test_a_streams_start_is_read_from_a_file_and_its_reservation_is_kept():
    [report] = runs(WORKLOADS / "reserved-launch.yaml")
    launch = report["streams"][-1]
    assert (launch["onTime"], launch["waitMaxMs"]) == (4, 0)
