"""A real Prometheus, configured as the manual says, scrapes money, units and the gateway's calls."""

import json
import re
import shutil
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from tests.gateway.services import answering
from tests.gateway.site import A_CALL, model, with_stand_in
from tests.insights.test_metrics import MONITORING, rules_and_panels, scrape
from tests.support.http import Caller
from tests.support.programs import free_port, program, serving
from tests.support.waiting import eventually


@pytest.fixture
def prometheus(site, tmp_path):
    [example] = re.findall(
        r"```yaml\n(.*?)```", (MONITORING.parent / "docs/how-to/monitor.md").read_text(), re.DOTALL
    )
    # Loopback, by a name that is not among the admin's allowed hosts.
    example = example.replace("capacity.internal:8000", f"[::ffff:127.0.0.1]:{urlsplit(site.url).port}")
    settings = yaml.safe_load(example.replace("/etc/prometheus/", ""))
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    (tmp_path / "capacity.key").write_text(site.stack.key(role="viewer"))
    shutil.copy(MONITORING / "alerts.yaml", tmp_path)
    port = free_port()
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with serving(port, program("prometheus"), *options, cwd=tmp_path):
        server = Caller(f"http://127.0.0.1:{port}")
        eventually(lambda: server.get("/-/ready").status == 200)
        yield server


def values(prometheus, query):
    query = re.sub(r'instance="\$instance"', 'instance=~".+"', query)
    query = re.sub(r"\$__rate_interval", "5m", re.sub(r"\$(tenant|resource)", ".*", query))
    found = prometheus.get(f"/api/v1/query?{urlencode({'query': query})}")["data"]["result"]
    return {tuple(each["metric"].values()): pytest.approx(float(each["value"][1])) for each in found}


def test_the_dashboard_and_the_rules_work_on_what_is_scraped(site, services, prometheus):
    site.chat()
    eventually(lambda: values(prometheus, "capacity_spend"), 60)  # The dashboard shows what comes after this.
    site.configure(**with_stand_in(model("gpt"), model("spare", "second")))
    services.script("first", answering(503))
    assert [site.chat().status, site.chat().status, site.chat(model="nonesuch").status] == [200, 200, 404]
    assert site.chat(key="cap_wrong").status == 401
    calls = "sum by (tenant, status) (capacity_gateway_calls_total)"
    eventually(lambda: values(prometheus, calls) == {("200", "acme"): 3, ("404", "acme"): 1, ("401",): 1})
    assert values(prometheus, "sum by (resource, outcome) (capacity_gateway_attempts_total)") == {
        ("FAILURE", "gpt"): 1,
        ("SUCCESS", "gpt"): 2,
        ("SUCCESS", "spare"): 1,
    }
    assert values(prometheus, "sum by (resource) (capacity_gateway_failovers_total) > 0") == {("spare",): 1}
    assert values(prometheus, "sum(capacity_gateway_reply_seconds_count)") == {(): 4}

    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    panels = {each["title"]: each["targets"][0]["expr"] for each in dashboard["panels"]}
    assert values(prometheus, "sum(capacity_spend)") == {(): float(3 * A_CALL)}
    assert values(prometheus, panels["Spend an hour, by resource"])["USD", "gpt"] == float(A_CALL)
    assert values(prometheus, panels["Units an hour"])["gpt", "outputTokens"] == 100
    for title, query in panels.items():
        if title.startswith(("Gateway", "Spend", "Workers")):
            eventually(lambda query=query: values(prometheus, query))
        values(prometheus, query)

    def rules():
        return {each["name"]: each for each in prometheus.get("/api/v1/rules")["data"]["groups"][0]["rules"]}

    eventually(lambda: rules()["CapacityWorkerQuiet"]["state"] == "pending")
    assert [each["health"] for each in rules().values()] == ["ok"] * len(rules_and_panels()[0])

    others = scrape(site.stack.caller(site.stack.key("globex", role="viewer")))
    assert not [name for name, *_ in others if name.startswith(("gateway", "spend", "usage", "worker"))]
