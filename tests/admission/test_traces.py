import tracemalloc

import pytest
from django.core.management import CommandError

from tests.admission.test_simulate import runs, simulate

WORKLOAD = """
configuration:
  tenants: [{id: acme}]
  units: [{id: pages}]
  resources:
    - {id: m, type: API, capacity: {tokensPerMinute: 1000}, burstPercent: 100,
       cost: {perMillionInputTokens: 1000, perUnit: {pages: "0.5"}}}
streams:
  - id: real
    tenant: acme
    request: {requirements: [{resourceId: m}]}
    lasts: {meanMs: 100}
    trace: {file: t.csv, at: When, amounts: {inputTokens: In, pages: Pages}}
"""
CLEAN = "When,In,Pages\n2023-11-16 18:17:03,600,1\n2023-11-16 18:17:13,600,2\n"


def workload(folder, rows, text=WORKLOAD):
    (folder / "t.csv").write_bytes(rows if isinstance(rows, bytes) else rows.encode())
    (folder / "w.yaml").write_text(text)
    return folder / "w.yaml"


@pytest.mark.parametrize(
    "rows",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,\r\n\r\n",
        'Pages, Note, In, When\n1, "a, b", 600.0, 2023-11-16T18:17:03.0000000Z\n'
        "2,,600,2023-11-16T15:17:13-03:00",
        "When,In,Pages\n1700000000,600,1\n1700000010.0,600,2\n",
        "When,In,Pages\n1700000000000,600,1\n1700000010000,600,2\n",
        "When,In,Pages\n1700000000000000,600,1\n1700000010000000,600,2\n",
        "When,In,Pages\n1700000000000000000,600,1\n1700000010000000000,600,2\n",
    ],
)
def test_a_trace_is_played_to_its_end_with_its_waits_and_cost(tmp_path, rows):
    [report] = runs(workload(tmp_path, rows))
    total = report["total"]
    assert (total["outcomes"], total["waitTotalMs"]) == ({"COMPLETED": 2}, 51_501)
    assert float(total["cost"]["USD"]) == 2.7


def test_load_multiplies_the_rows_and_a_duration_cuts_them_short(tmp_path):
    path = workload(tmp_path, CLEAN, WORKLOAD + "durationMs: 5000")
    assert [each["total"]["received"] for each in runs(path, "--load", "1,3")] == [1, 3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CLEAN + "\nsoon,1,1", "line 5: When is 'soon'"),
        (CLEAN + "2023-11-16 18:17:14,-1,1", "line 4: In is '-1'"),
        (CLEAN + "2023-11-16 18:17:14,NaN,1", "line 4: In is 'NaN'"),
        (CLEAN + "2023-11-16 18:17:14,1,1e99", "line 4: Pages"),
        (CLEAN + "2023-11-16 18:17:14,1,200,1", "line 4: It needs a cell in each of 3 columns, and has 4"),
        (CLEAN + "2023-11-16 18:17:12,1,1", "line 4: It is earlier"),
        (CLEAN.replace(",", ";"), "line 1: It needs one column 'When'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("When,In,Pages\n", "no rows"),
        ("When,In,Pages\n45246.76185162,1,1\n45246.76197,1,1\n", "a spreadsheet's days"),
    ],
)
def test_a_bad_row_is_an_error_with_its_line(tmp_path, rows, message):
    with pytest.raises(CommandError, match=message):
        simulate(workload(tmp_path, rows))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pages: Pages", "page: Pages", r"trace\.amounts"),
        ("t.csv", "gone.csv", "Cannot read"),
        ("lasts: {meanMs: 100}", "count: 0", "lasts"),
        ("tenant: acme", "tenant: acme\n    perSecond: 1", "in place of"),
    ],
)
def test_a_stream_that_cannot_be_played_names_its_field(tmp_path, old, new, message):
    with pytest.raises(CommandError, match=message):
        simulate(workload(tmp_path, CLEAN, WORKLOAD.replace(old, new)))


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(count):
        path = workload(tmp_path, "When,In,Pages\n" + "".join(f"{each},1,1\n" for each in range(count)))
        tracemalloc.start()
        try:
            assert runs(path)[0]["total"]["started"] == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(500) + 50_000 > peak(4000)
