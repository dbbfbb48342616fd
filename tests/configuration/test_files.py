import json
import re
from pathlib import Path

import pytest
from django.core.management import CommandError

from apps.audit import revision
from apps.configuration import documents, published, shapes
from apps.configuration.kinds import LISTED
from tests.support import samples
from tests.support.governance import command, row, serving

pytestmark = pytest.mark.django_db

API = "resources:\n  - id: a\n    type: API\n"
POOL = API + "pools: [{id: p, resources: [a]}]\n"
WEIGHTED = API + "pools: [{id: p, resources: [a], strategy: weighted, weights: {%s}}]"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.fixture
def apply(tmp_path):
    def run(content, *options):
        path = tmp_path / "capacity.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("apply", path, *options)

    return run


def chain(length):
    links = "".join(f"  - {{id: r{n}, type: API, dependsOn: [r{n + 1}]}}\n" for n in range(length))
    return f"resources:\n{links}  - {{id: r{length}, type: API}}"


BAD_FILES = {
    "typo": (API + "    capacity:\n      maxConcurency: 5", "maxConcurency", "`maxConcurrency`", "line 5"),
    "typo with no value": (API + "    capacty:", "resources[0].capacty", "line 4"),
    "not built": ("teleports: []", "Unknown key `teleports`", "line 1"),
    "NaN": (API + "    cost: {perRequest: .nan}", "cost.perRequest", "line 4"),
    "quoted NaN": (API + "    cost: {perRequest: 'NaN'}", "cost.perRequest", "line 4"),
    "NaN weight": ("tenants: [{id: a, weight: NaN}]", "tenants[0].weight"),
    "negative": (API + "    capacity: {dailyLimit: -1}", "capacity.dailyLimit", "line 4"),
    "negative money": ("budgets: [{id: b, limit: -0.01}]", "budgets[0].limit"),
    "fraction": (API + "    capacity: {dailyLimit: 1.5}", "capacity.dailyLimit"),
    "truth as a number": (API + "    capacity: {dailyLimit: true}", "capacity.dailyLimit"),
    "huge": (API + "    capacity: {dailyLimit: " + "9" * 5000 + "}", "capacity.dailyLimit"),
    "long non-number": (API + "    capacity: {dailyLimit: " + "9" * 500_000 + "x}", "capacity.dailyLimit"),
    "huge money": ("budgets: [{id: b, limit: 1e999999}]", "budgets[0].limit"),
    "too fine": ("budgets: [{id: b, limit: 0.0000000001}]", "9 decimal places"),
    "NUL": (API + "    name: a\0b", "NUL", "line 4"),
    "escaped NUL": (API + '    name: "a\\0b"', "resources[0].name", "line 4"),
    "duplicate key": (API + "    type: LLM", "resources[0].type", "twice", "line 4"),
    "duplicate JSON key": ('{"tenants": [],\n"tenants": []}', "twice", "line 2"),
    "duplicate id": (API + "  - {id: a, type: LLM}", "resources[1].id", "twice", "line 4"),
    "duplicate single": (API + "resource: {id: a, type: LLM}", "resource.id", "twice"),
    "no type": ("resources:\n  - id: a", "resources[0].type", "line 2"),
    "unknown owner": (API + "    owner: nobody", "resources[0].owner", "'nobody'", "line 4"),
    "unknown dependency": (API + "    dependsOn:\n      - b", "dependsOn[0]", "'b'", "line 5"),
    "unknown override": ("budgets: [{id: b, tenant: '*', limit: 1, overrides: {x: 2}}]", "overrides.x"),
    "unknown requirement": ("capabilities: [{id: c, resources: [{resourceId: x}]}]", "[0].resourceId"),
    "zone": ("timeZone: America/SaoPaulo", "timeZone", "America/Sao_Paulo", "line 1"),
    "cycle": (
        API + "    dependsOn: [b]\n  - {id: b, type: API, dependsOn: [a]}",
        "dependsOn",
        "cycle",
        "line",
    ),
    "own dependency": (API + "    dependsOn: [a]", "a → a"),
    "long chain": (chain(11), "resources[0].dependsOn", "10 deep"),
    "wide graph": (
        API
        + "    dependsOn: [h0, h1]\n"
        + "".join(
            f"  - {{id: h{h}, type: API, dependsOn: {[f'{h}-{n}' for n in range(50)]}}}\n" for h in (0, 1)
        )
        + "".join(f"  - {{id: {h}-{n}, type: API}}\n" for h in (0, 1) for n in range(50)),
        "resources[0].dependsOn",
        "100 resources",
    ),
    "nesting": ("resources: " + "[" * 100_000, "nest", "line 1"),
    "closed nesting": ("resources: " + "[" * 30 + "]" * 30, "nested more than 20", "line 1"),
    "alias bomb": (BOMB, "counting aliases"),
    "aliases to a long value": (
        f"a: &a {'x' * 2**21}\nb: [{'*a, ' * 400_000}]",
        "characters, counting aliases",
    ),
    "aliases to a long key": (
        f"a: &a\n  ? {'x' * 2**21}\nb: [{'*a, ' * 100}]",
        "characters, counting aliases",
    ),
    "thousands": (API + "    capacity: {dailyLimit: 1.000}", "dailyLimit", "Type 1000 or 1.", "line 4"),
    "thousands of money": ("budgets: [{id: b, limit: 2.500}]", "budgets[0].limit", "Type 2500 or 2.5."),
    "grouped": (API + "    capacity:\n      dailyLimit: 1,000", "no grouping", "line 5"),
    "decimal comma": (API + "    cost:\n      perRequest: 0,01", "decimal point", "line 5"),
    "comma in braces": (
        "budgets: [{id: b, tenant: '*', limit: 1, overrides: {x: 1,000}}]",
        "overrides.x",
        "comma",
    ),
    "quoted count": (API + "    capacity: {dailyLimit: '100'}", "dailyLimit", "quotation marks", "line 4"),
    "code fence": (f"```yaml\n{API}```", "``` lines", "line 1"),
    "tab": (API + "\tname: x", "a tab", "line 4"),
    "tab after spaces": ("resources:\n  \t- id: a", "a tab", "line 2"),
    "no-break indent": (API + "\xa0\xa0\xa0\xa0name: x", "no-break space", "line 4"),
    "no-break after a colon": ("resources:\n  - id:\xa0a\n    type: API", "no-break space", "line 2"),
    "no-break after a dash": ("resources:\n  -\xa0id: a", "no-break space", "line 2"),
    "zero width": (API + "    name: x\u200b", "U+200B", "line 4"),
    "curly quotes": ("budgets: [{id: b, user: “*”, limit: 1}]", "budgets[0].user", "curly"),
    "recursive alias": ("a: &a [*a]", "alias"),
    "tag": ("tenants: !!python/object/apply:os.getcwd []", "tags"),
    "oversize": ("#" * (documents.MAX_BYTES + 1), "16 MiB"),
    "two documents": (API + "---\ntenants: []", "one document", "line 5"),
    "empty": ("", "top of the file"),
    "syntax": (API + "   name: x", "not valid YAML", "line 4"),
    "not UTF-8": ((API + "    name: São").encode("latin-1"), "UTF-8", "line 4"),
    "period": ("quotas: [{id: q, unit: concurrency, limit: 1, period: day}]", "quotas[0].period"),
    "no period": ("quotas: [{id: q, limit: 1}]", "quotas[0].period", "needs a period"),
    "no star": ("budgets: [{id: b, limit: 1, overrides: {x: 2}}]", "overrides", "has counters to name"),
    "two stars": (
        "budgets: [{id: b, user: '*', agent: '*', limit: 1, overrides: {x: 2}}]",
        "tenant/user/agent",
    ),
    "reserve alone": (API + "    reservedForCritical: 1", "reservedForCritical"),
    "reserve above": (API + "    reservedForCritical: 3\n    capacity: {maxConcurrency: 2}", "reservedFor"),
    "scope": (API + "    tenantScope: tenant", "resources[0].tenant", "required"),
    "user scope": (API + "    tenantScope: user\n    tenant: t\ntenants: [{id: t}]", "resources[0].user"),
    "tenant of a global": (API + "    tenant: t\ntenants: [{id: t}]", "resources[0].tenant", "GLOBAL"),
    "hours": (API + "    workingHours: {from: 17:00, to: 09:00}", "workingHours.to"),
    "type": (
        API + "capabilities: [{id: c, resources: [{resourceId: a, resourceType: llm}]}]",
        "resourceType",
    ),
    "priority": (
        API + "capabilities: [{id: c, priority: high, maxPriority: low, resources: [{resourceId: a}]}]",
        "capabilities[0].priority",
    ),
    "two targets": (POOL + "capabilities: [{id: c, resources: [{resourceId: a, poolId: p}]}]", "either"),
    "no target": ("capabilities: [{id: c, resources: [{quantity: 2}]}]", "resources[0].resourceId", "either"),
    "pool type": (
        POOL + "capabilities: [{id: c, resources: [{poolId: p, resourceType: llm}]}]",
        "of type API",
    ),
    "unknown member": ("pools: [{id: p, resources: [a]}]", "pools[0].resources[0]"),
    "repeated member": (API + "pools: [{id: p, resources: [a, a]}]", "pools[0].resources[1]", "twice"),
    "idle weights": (API + "pools: [{id: p, resources: [a], weights: {a: 2}}]", "WEIGHTED"),
    "stray weight": (WEIGHTED % "b: 1", "pools[0].weights.b"),
    "no weight": (WEIGHTED % "a: 0", "more than 0"),
    "unknown pool": (API + "    fallback: {pool: p}", "resources[0].fallback.pool", "line 4"),
    "own fallback": (API + "    fallback: {pool: p}\npools: [{id: p, resources: [a]}]", "no other member"),
    "adaptive": (API + "    adaptive: true", "resources[0].adaptive"),
    "least batch": (API + "    limits: {maxBatchSize: 5, minBatchSize: 6}", "limits.minBatchSize"),
    "first batch": (API + "    limits: {maxBatchSize: 5, initialBatchSize: 6}", "limits.initialBatchSize"),
    "unknown policy": (API + "    sheddingPolicy: gentle", "resources[0].sheddingPolicy"),
    "bands": ("sheddingPolicies: [{id: s, attentionAtPercent: 70}]", "[0].restrictionAtPercent"),
    "currencies": (
        API + "    cost: {currency: EUR}\nbudgets: [{id: b, limit: 1}]",
        "budgets[0].currency",
        "EUR",
    ),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_names_its_fault_and_changes_nothing(apply, case):
    content, *expected = BAD_FILES[case]
    with pytest.raises(CommandError) as caught:
        apply(content)
    assert [words for words in expected if words not in str(caught.value)] == [], caught.value
    assert revision.current() == 0


def test_a_file_as_people_save_it_applies_exactly(apply):
    apply(
        "\ufefftenants: [{id: 007}, {id: 1.10}, {id: no}]\r\n"
        "resources:\r\n"
        "  - &base {id: a, type: api, cost: {currency: usd, perRequest: 0.10}, queue: }\r\n"
        "  - <<: *base\r\n"
        "    id: 42\r\n"
        "    capacity: {dailyLimit: 10_000}\r\n"
        "    workingHours: {days: [mon], from: 9:00, to: 17:00, daysOff: [2027-12-25]}\r\n"
        "budgets: [{id: b, tenant: '*', limit: 123456789012345.123456789, overrides: {007: 1e3}}]\r\n"
    )
    assert [each.id for each in published.load(None).configuration.tenants] == ["007", "1.10", "no"]
    assert shapes.as_data(serving("resource", "42")) == {
        "id": "42",
        "type": "API",
        "capacity": {"dailyLimit": 10_000},
        "cost": {"perRequest": "0.10"},
        "workingHours": {"days": ["MON"], "from": "09:00", "to": "17:00", "daysOff": ["2027-12-25"]},
    }
    assert serving("budget", "b").limit == "123456789012345.123456789"
    assert serving("budget", "b").overrides == {"007": "1000.00"}


@pytest.mark.parametrize("style", [{"indent": "\t"}, {"separators": (",", ":")}])
def test_json_is_read_in_any_layout(apply, style):
    apply(json.dumps({"resource": {"id": "a", "type": "API", "name": "São 🚀 \\ud83d/"}}, **style))
    assert serving("resource", "a").name == "São 🚀 \\ud83d/"


def test_resources_may_fall_back_to_each_other(apply):
    resources = [{"id": id_, "type": "API", "fallback": {"pool": "both"}} for id_ in "ab"]
    apply(json.dumps({"resources": resources, "pools": [{"id": "both", "resources": ["a", "b"]}]}))
    assert serving("resource", "b").fallback.pool == "both"


def test_the_longest_chain_is_accepted(apply):
    assert "11 objects" in apply(chain(10))


@pytest.mark.parametrize("file_format", ["yaml", "json"])
def test_every_field_survives_apply_and_export(apply, file_format):
    written = samples.configuration(LISTED)
    apply(json.dumps(written))
    stored = shapes.in_full(published.load(None).configuration)
    for kind in LISTED:
        full = written[kind.key][-1]
        [kept] = [each for each in stored[kind.key] if each["id"] == full["id"]]
        assert kept.keys() == full.keys()
        assert kept | {"overrides": 0} == full | {"overrides": 0}
        assert row(kind.name, full["id"]).entity == shapes.read(full, kind.shape)
    assert apply(command("export", "--format", file_format), "--prune") == "No changes.\n"
    assert revision.current() == 1


def test_an_empty_platform_exports_a_file_that_applies(apply):
    assert apply(command("export"), "--prune") == "No changes.\n"


def test_the_manuals_examples_apply(apply, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reference/files.md").read_text()
    apply(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    (tmp_path / "example.csv").write_text(re.search(r"```csv\n(.*?)```", manual, re.DOTALL)[1])
    command("apply", tmp_path / "example.csv")
    assert serving("resource", "search-api").cost.per_request == "0.002"


def test_a_price_may_have_three_decimal_places_and_a_name_a_no_break_space(apply):
    apply(API + "    name: 10\xa0km\n    cost: {perRequest: 1.875}\nbudgets: [{id: b, limit: '2.500'}]")
    resource = serving("resource", "a")
    assert (resource.name, resource.cost.per_request) == ("10\xa0km", "1.875")
    assert serving("budget", "b").limit == "2.50"
