"""The configuration file, read naively: what work takes, what it is charged, and which limits count it.

Nothing here imports the kernel.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

SELECTORS = ("tenant", "user", "agent", "capability", "resource")
CAPACITY = {
    "maxConcurrency": ("slots", None),
    "memoryMb": ("memory", None),
    "dailyLimit": ("quantity", "DAY"),
    "monthlyLimit": ("quantity", "MONTH"),
    "requestsPerSecond": ("quantity", 1000),
    "requestsPerMinute": ("quantity", 60_000),
    "tokensPerMinute": ("tokens", 60_000),
}
UNITS = {"REQUESTS": "quantity", "TOKENS": "tokens", "CONCURRENCY": "slots"}
PERIOD_LABELS = {
    "MINUTE": "%F %R %z",
    "HOUR": "%F %H %z",
    "DAY": "%F",
    "WEEK": "%G %V",
    "MONTH": "%Y %m",
    "TOTAL": "all",
}


def nanos(amount):
    return int(Decimal(amount) * 10**9)


@lru_cache(maxsize=10_000)
def period_of(at, period, zone):
    return datetime.fromtimestamp(at // 1000, ZoneInfo(zone)).strftime(PERIOD_LABELS[period])


@dataclass
class Rule:
    """`span` is a period, a window in milliseconds, or None for what is only held."""

    name: str
    measure: str
    span: str | int | None
    limit: int
    selectors: dict
    zone: str
    is_enforced: bool
    overrides: dict = field(default_factory=dict)

    @property
    def is_of_resource(self):
        return self.name.startswith("RESOURCE")

    @property
    def is_shared(self):
        return "tenant" not in self.selectors and "*" not in map(self.selectors.get, ("user", "agent"))

    def counts(self, whose, priority, lines):
        """By counter, how much these lines come to. A counter is named by its "*" values."""
        found = {}
        if self.name.endswith("reservedForCritical") and priority == "CRITICAL":
            return found
        for resource, line in lines.items():
            values = {**whose, "resource": resource}
            if any(wanted not in ("*", values[name]) for name, wanted in self.selectors.items()):
                continue
            each = {name: values[name] for name, wanted in self.selectors.items() if wanted == "*"}
            if each.keys() & {"user", "agent"}:
                each["tenant"] = values["tenant"]
            counter = tuple(each.items())
            if "resource" in self.selectors or self.measure not in ("slots", "quantity"):
                found[counter] = found.get(counter, 0) + line[self.measure]
                if "resource" in self.selectors and self.measure == "tokens":
                    found[counter] += line["passed"]
            else:
                found[counter] = 1 if self.measure == "slots" else max(found.get(counter, 0), line["asked"])
        return found

    def limit_for(self, counter):
        named = [value for name, value in counter if self.selectors.get(name) == "*"]
        return self.overrides.get(named[0], self.limit) if named else self.limit


class Rules:
    def __init__(self, configuration, raised):
        """`raised` has the temporary limits in force, by name."""
        self.resources = {each["id"]: each for each in configuration["resources"]}
        self.capabilities = {each["id"]: each["resources"] for each in configuration["capabilities"]}
        self.pools = {each["id"]: each["resources"] for each in configuration["pools"]}
        self.all = []
        zone = configuration["timeZone"]
        for resource in self.resources.values():
            self._add_resource(resource, zone, raised)
        for quota in configuration["quotas"]:
            self._add_allowance("QUOTA", quota, UNITS[quota["unit"]], int, zone, raised)
        for budget in configuration["budgets"]:
            self._add_allowance("BUDGET", budget, budget["currency"], nanos, zone, raised)

    def requirements(self, request):
        return request.get("requirements") or self.capabilities[request["capability"]]

    def served_by(self, request, member):
        """A request for a pool, which has no other requirement, as a request for that member."""
        first = self.requirements(request)[0]
        if "poolId" not in first:
            return request
        assert member in self.pools[first["poolId"]], f"limits: {member} is not in the pool"
        return {"requirements": [{**first, "resourceId": member}]}

    def estimate(self, request, omitted=None):
        """By resource, what it takes. With `omitted` as None, only what it cannot do without."""
        lines = {}
        for each in self.requirements(request):
            if each.get("required", True) or (omitted is not None and each["resourceId"] not in omitted):
                self._take(lines, each["resourceId"], each)
                line = lines[each["resourceId"]]
                line["asked"] = max(line["asked"], each.get("quantity", 1))
        return lines

    def is_shut(self, resource_id, at, zone):
        resource = self.resources[resource_id]
        if resource["enforcement"] == "OBSERVE":
            return False
        hours = resource.get("workingHours")
        if hours and not hours["from"] <= period_of(at, "MINUTE", zone)[11:16] < hours["to"]:
            return True
        return any(rule.limit == 0 for rule in self.all if rule.name in _capacity_names(resource_id))

    def _takes_tokens(self, resource_id):
        cost = self.resources[resource_id].get("cost")
        return bool(cost and nanos(cost["perMillionInputTokens"])) or any(
            rule.measure == "tokens" and rule.selectors.get("resource") == resource_id for rule in self.all
        )

    def _paths(self, source, target):
        onward = self.resources[source]["dependsOn"]
        return 1 if source == target else sum(self._paths(each, target) for each in onward)

    def _take(self, lines, resource_id, asked, source=None):
        """`source` is the resource that was asked for, and its tokens, if this one is a dependency."""
        resource = self.resources[resource_id]
        quantity, slots = asked.get("quantity", 1), asked.get("concurrency", 1)
        line = lines.setdefault(resource_id, Counter())
        line.update(
            quantity=quantity,
            slots=slots,
            tokens=asked.get("inputTokens", 0),
            memory=asked.get("memoryMb", 0),
        )
        tokens = asked.get("inputTokens", 0)
        if source and self._takes_tokens(resource_id):
            tokens = source[1]
            line["passed"] += tokens
            line["paths from", source[0]] = self._paths(source[0], resource_id)
        if cost := resource.get("cost"):
            priced = _price(cost, quantity, tokens)
            line[cost["currency"]] += max(priced, nanos(asked.get("cost", 0)))
        for dependency in resource["dependsOn"]:
            self._take(
                lines,
                dependency,
                {"quantity": quantity, "concurrency": slots},
                source or (resource_id, tokens),
            )

    def _add_resource(self, resource, zone, raised):
        def add(key, measure, span, limit):
            name, selectors = f"RESOURCE/{resource['id']}/{key}", {"resource": resource["id"]}
            is_enforced = resource["enforcement"] == "ENFORCE"
            self.all.append(Rule(name, measure, span, limit, selectors, zone, is_enforced))

        slots = None
        for key, configured in resource["capacity"].items():
            limit = max(configured, int(raised.get(f"RESOURCE/{resource['id']}/{key}", 0)))
            add(key, *CAPACITY[key], limit)
            if key == "maxConcurrency" and resource["reservedForCritical"]:
                add("reservedForCritical", "slots", None, max(0, limit - resource["reservedForCritical"]))
            if key == "maxConcurrency":
                slots = limit
        for rule in [each for each in self.all if each.selectors == {"resource": resource["id"]}]:
            is_rate = rule.is_of_resource and isinstance(rule.span, int)
            if is_rate and slots and (kept := rule.limit * resource["reservedForCritical"] // slots):
                key = rule.name.rpartition("/")[2]
                add(f"{key}/reservedForCritical", rule.measure, rule.span, max(0, rule.limit - kept))

    def _add_allowance(self, kind, allowance, measure, read, zone, raised):
        name = f"{kind}/{allowance['id']}"
        least = read(raised.get(name, 0))
        self.all.append(
            Rule(
                name,
                measure,
                allowance.get("period"),
                max(least, read(allowance["limit"])),
                {each: allowance[each] for each in SELECTORS if each in allowance},
                allowance.get("timeZone", zone),
                allowance["enforcement"] == "ENFORCE",
                {value: max(least, read(limit)) for value, limit in allowance["overrides"].items()},
            )
        )


def charge(estimate, costs, outcome, usage):
    """`costs` are the prices at the grant. `usage` gives both the quantity and the tokens of one resource."""
    lines = {resource: line.copy() for resource, line in estimate.items()}
    if outcome in ("FAILURE", "RATE_LIMITED", "CALLER_ERROR"):
        lines = {
            resource: Counter(quantity=line["quantity"], asked=line["asked"])
            for resource, line in lines.items()
        }
    if usage:
        resource, quantity, tokens = usage["resourceId"], usage["quantity"], usage["inputTokens"]
        line = Counter(quantity=quantity, tokens=tokens, asked=quantity if estimate[resource]["asked"] else 0)
        if cost := costs[resource]:
            line[cost["currency"]] = (
                nanos(usage["cost"]) if "cost" in usage else _price(cost, quantity, tokens)
            )
        lines[resource] = line
        for name, dependency in lines.items():
            if estimate[name]["paths from", resource]:
                dependency["passed"] = sum(
                    estimate[name]["paths from", each] * lines[each]["tokens"] for each in lines
                )
                if cost := costs[name]:
                    tokens = dependency["tokens"] + dependency["passed"]
                    dependency[cost["currency"]] = _price(cost, dependency["quantity"], tokens)
    return lines


def _price(cost, quantity, tokens):
    return quantity * nanos(cost["perRequest"]) + tokens * nanos(cost["perMillionInputTokens"]) // 10**6


@lru_cache
def _capacity_names(resource_id):
    return {f"RESOURCE/{resource_id}/{key}" for key in CAPACITY}
