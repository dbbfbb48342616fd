"""What the schema's keys and enumerated values are called on a page.

A key that is missing here still shows, under a label made from its name.
"""

import re
from collections.abc import Container, Iterable, Mapping

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from apps.console import words
from apps.kernel.model.configured_limits import RATE_NAME
from apps.kernel.model.schema import MEASURES
from apps.kernel.model.selectors import PLAIN
from apps.kernel.model.units import BUILT_IN
from apps.kernel.model.values import LABEL_PREFIX
from apps.tenancy.models import ROLE_CHOICES

_SELECTOR_HELP = _("Empty: all share one count. *: each gets its own. Or name one.")

_KEYS: dict[str, tuple[Promise, Promise | None]] = {
    "id": (_("Id"), _("What calls and files name it by. It cannot be changed later.")),
    "name": (_("Name"), None),
    "type": (_("Type"), None),
    "weight": (_("Weight"), _("Under load, a tenant of weight 2 gets twice the share of one of weight 1.")),
    "requiresApproval": (
        _("Needs approval"),
        _("A second person must approve each change to what is so classified."),
    ),
    "critical": (
        _("Critical"),
        _("A critical resource must have an owner, a security level, an SLA, a limit and a fallback."),
    ),
    "tenantScope": (_("Open to"), None),
    "tenant": (_("Tenant"), None),
    "user": (_("User"), None),
    "agent": (_("Agent"), None),
    "capability": (_("Capability"), None),
    "resource": (_("Resource"), None),
    "workflow": (_("Workflow"), None),
    "execution": (_("Execution"), None),
    "labels": (_("Labels"), None),
    "labels.key": (_("Label"), None),
    "labels.value": (_("Value"), None),
    "owner": (_("Owner"), _("Its team may edit this.")),
    "classification": (_("Classification"), None),
    "tenantEditable": (
        _("Its tenant may edit it"),
        _("Always so for what a tenant's owner makes. Otherwise only the platform changes it."),
    ),
    "securityLevel": (_("Security level"), None),
    "sla": (_("SLA"), None),
    "enforcement": (_("Enforcement"), _("Observing counts the use and delays nothing.")),
    "timeZone": (_("Time zone"), _("Where days and months start. Empty: the default time zone.")),
    "Settings.timeZone": (
        _("Default time zone"),
        _("Days and months start here for everything that has no time zone of its own."),
    ),
    "credentialRef": (_("Credential reference"), _("Where the secret is kept, never the secret itself.")),
    "upstream": (_("Upstream"), _("Where the gateway sends its calls. Only the platform's owners set it.")),
    "UpstreamRef.id": (_("Upstream's id"), _("As in the gateway's upstreams file.")),
    "UpstreamRef.model": (_("Provider's name for the model"), _("Empty: the id of this resource.")),
    "UpstreamRef.tool": (_("MCP tool"), _("To give one tool of an MCP server its own price and limits.")),
    "Resource.priority": (
        _("Priority"),
        _("For requests that name this resource, and neither a priority nor a capability."),
    ),
    "Resource.reservedForCritical": (
        _("Kept for critical work"),
        _("So many of its calls at once, and the same part of each rate. With only rates, so many requests."),
    ),
    "burstPercent": (
        _("Burst, in percent of each rate"),
        _("What can start at once; the rest is paced. Empty: 60, or a second's worth for a model."),
    ),
    "floorPercent": (
        _("Floors"),
        _("The part of its slots and rates that a tenant is guaranteed. Others use it while it is idle."),
    ),
    "floorPercent.key": (_("Tenant"), None),
    "floorPercent.value": (_("Percent"), None),
    "reservedForCritical": (_("Slots for work that is not critical"), None),
    "longLeases": (_("One tenant's long leases"), None),
    "maxLeaseMs": (_("Longest lease"), _("From its start, with all its renewals.")),
    "dependsOn": (_("Depends on"), _("Work on this resource also takes capacity from these.")),
    "capacity": (_("Limits"), _("Empty means no limit; 0 means closed.")),
    "maxConcurrency": (_("Calls at once"), None),
    "requestsPerSecond": (_("Requests a second"), None),
    "requestsPerMinute": (_("Requests a minute"), None),
    "requestsPerHour": (_("Requests an hour"), None),
    "tokensPerMinute": (_("Tokens a minute"), None),
    "inputTokensPerMinute": (_("Input tokens a minute"), None),
    "outputTokensPerMinute": (_("Output tokens a minute"), None),
    "rates": (_("Other rates"), _("Of any unit, such as pages a minute.")),
    "per": (_("Over"), None),
    "counting": (_("How the provider counts tokens"), None),
    "cachedInput": (
        _("Cached input counts"),
        _("If unknown, it counts in a rate of all tokens, and not in a rate of input tokens."),
    ),
    "maxOutput": (_("The maximum output counts"), _("A call counts as the most output that it allowed.")),
    "dailyLimit": (_("Requests a day"), None),
    "monthlyLimit": (_("Requests a month"), None),
    "computeUnits": (_("Compute units"), None),
    "memoryMb": (_("Memory (MB)"), None),
    "estimatedLatencyMs": (_("Usual length of a call"), None),
    "Resource.cost": (_("Price"), None),
    "cost": (_("Cost"), None),
    "currency": (_("Currency"), None),
    "perRequest": (_("A request"), None),
    "perMillionInputTokens": (_("A million input tokens"), None),
    "perMillionOutputTokens": (_("A million output tokens"), None),
    "perMillionCachedTokens": (_("A million cached tokens"), None),
    "perMillionCacheWriteTokens": (_("A million tokens written to a cache"), None),
    "perMillionLongCacheWriteTokens": (_("A million tokens written to a long-lived cache"), None),
    "perSearch": (_("A web search"), None),
    "perUnit": (_("One of a unit"), None),
    "perUnit.key": (_("Unit"), None),
    "perUnit.value": (_("Price"), None),
    "perMillion": (_("A million of a unit"), None),
    "perMillion.key": (_("Unit"), None),
    "perMillion.value": (_("Price"), None),
    "longPrompt": (_("Price of long prompts"), None),
    "aboveTokens": (_("Above this many input tokens"), None),
    "worstCase": (_("Hold money for up to"), None),
    "cacheWriteTokens": (_("Tokens written to a cache"), None),
    "longCacheWriteTokens": (_("Tokens written to a long-lived cache"), None),
    "searches": (_("Web searches"), None),
    "cachedTokens": (_("Cached tokens"), None),
    "audioInputTokens": (_("Audio input tokens"), None),
    "audioOutputTokens": (_("Audio output tokens"), None),
    "imageInputTokens": (_("Image input tokens"), None),
    "imageOutputTokens": (_("Image output tokens"), None),
    "images": (_("Images"), None),
    "audioSeconds": (_("Seconds of audio"), None),
    "characters": (_("Characters"), None),
    "amounts": (_("Other units"), None),
    "amounts.key": (_("Unit"), None),
    "amounts.value": (_("How many"), None),
    "queue": (_("Queue"), None),
    "maxDepth": (_("Most that may wait"), None),
    "maxWaitMs": (_("Longest wait"), None),
    "QueuePolicy.maxWaitMs": (_("Longest wait"), _("Empty: 5 min, or 30 d for people.")),
    "overflowStrategy": (_("When the queue is full"), None),
    "agingMs": (_("Raise a waiter's priority every"), None),
    "claimWithinMs": (_("Time to collect a grant"), _("Empty: 10 s, or 1 d for people.")),
    "windows": (_("Time windows"), _("Work that one of these names starts only within one that does.")),
    "maxReservedPercent": (_("Most that one tenant may reserve (%)"), _("Empty: half, if tenants share it.")),
    "notBefore": (_("Not before"), None),
    "workingHours": (_("Working hours"), None),
    "days": (_("Days"), None),
    "from": (_("From"), None),
    "to": (_("To"), None),
    "daysOff": (_("Days off"), None),
    "resources": (_("Resources"), None),
    "requirements": (_("Resources"), None),
    "resourceId": (_("Resource"), None),
    "resourceType": (_("Type"), _("With no resource and no pool, any resource of this type serves it.")),
    "quantity": (_("Requests"), None),
    "concurrency": (_("Slots"), None),
    "inputTokens": (_("Input tokens"), None),
    "outputTokens": (_("Output tokens"), None),
    "estimatedDurationMs": (_("Expected length"), None),
    "required": (_("Required"), None),
    "priority": (_("Priority"), None),
    "callsPerSecond": (
        _("Calls a second"),
        _("How fast the key may call each web process. A batch is one call. Empty means no limit."),
    ),
    "maxPriority": (_("Highest priority"), None),
    "unit": (_("Counts"), None),
    "limit": (_("Limit"), None),
    "Budget.limit": (_("Limit"), _("Leave it empty for a prepaid budget, which is topped up instead.")),
    "leftAmount": (_("Left"), None),
    "topUpId": (_("Top-up"), None),
    "amount": (_("Amount"), None),
    "balance": (_("Balance"), None),
    "selectors": (_("For"), None),
    "consumed": (_("Consumed"), None),
    "percent": (_("Per cent of its capacity"), None),
    "inMs": (_("Time left"), None),
    "fullAt": (_("Nearly full at"), None),
    "startsAt": (_("From"), None),
    "lengthMs": (_("Lasts"), None),
    "expectedRequests": (_("Requests expected"), None),
    "servedRequests": (_("Requests it can serve"), None),
    "shortRequests": (_("Short by"), None),
    "moveToAt": (_("Has room from"), None),
    "movableRequests": (_("Requests to move"), None),
    "expectedAmount": (_("Expected use"), None),
    "exhaustedAt": (_("Runs out"), None),
    "untilAt": (_("Until"), None),
    "period": (_("Period"), None),
    "startsOnDay": (
        _("Starts on day"),
        _("Of a month, a quarter or a year. Empty: the 1st. A month that is too short uses its last day."),
    ),
    "Quota.period": (_("Period"), _("Leave it empty for calls at once.")),
    "overrides": (
        _("Exceptions"),
        _("Another limit for one value of a * selector. With several, write tenant/user."),
    ),
    "overrides.key": (_("For"), None),
    "overrides.value": (_("Limit"), None),
    "key": (_("Key"), None),
    "value": (_("Value"), None),
    "role": (_("Role"), None),
    "KeyTerms.role": (
        _("Role"),
        _("A planner asks for capacity. The others read or govern through the API."),
    ),
    "KeyTerms.name": (_("Name"), _("Who or what will use it.")),
    "KeyTerms.resources": (_("Only these resources"), _("For a planner. Empty: any.")),
    "KeyTerms.capabilities": (_("Only these capabilities"), _("For a planner. Empty: any.")),
    "tenants": (_("Tenants"), _("* means all.")),
    "expiresAt": (_("Expires"), None),
    "revokedAt": (_("Revoked"), None),
    "replacedBy": (_("Replaced by"), None),
    "state": (_("State"), None),
    "kind": (_("Kind"), None),
    "field": (_("Setting"), None),
    "status": (_("State"), None),
    "until": (_("Until"), None),
    "email": (_("E-mail"), None),
    "active": (_("Active"), None),
    "capabilities": (_("Capabilities"), None),
    "pool": (_("Pool"), None),
    "poolId": (_("Or a pool"), None),
    "strategy": (_("How a member is chosen"), None),
    "weights": (_("Weights"), _("For the weighted choice. A member that is not listed weighs 1.")),
    "avoidAbovePercent": (
        _("Avoid a member fuller than (%)"),
        _("It is still used when no other has room. Empty: a member is used until it is full."),
    ),
    "weights.key": (_("Resource"), None),
    "weights.value": (_("Weight"), None),
    "fallback": (_("Fallback"), _("A pool that stands in for this resource.")),
    "when": (_("Stands in"), None),
    "health": (_("Health"), _("After failures in a row, work is held back until a probe succeeds.")),
    "timeoutMs": (_("Time to answer"), None),
    "failureThreshold": (_("Failures in a row"), None),
    "openMs": (_("Time before a probe"), None),
    "halfOpenProbes": (_("Probes at once"), None),
    "adaptive": (_("Adaptive"), _("Allows fewer calls at once while the resource struggles.")),
    "limits": (_("Batches"), _("How many requests one admission may ask for.")),
    "maxBatchSize": (_("Largest batch"), None),
    "minBatchSize": (_("Smallest batch"), None),
    "initialBatchSize": (_("First batch"), None),
    "sheddingPolicy": (_("Shedding policy"), None),
    "attentionAtPercent": (_("Attention from this load (%)"), _("Optional requirements are dropped.")),
    "restrictionAtPercent": (_("Restriction from this load (%)"), _("Low and background work is deferred.")),
    "protectionAtPercent": (_("Protection from this load (%)"), _("Only critical work is admitted.")),
    "hysteresisPercent": (_("Margin to leave a band (%)"), None),
    "restrictedQuotaPercent": (
        _("Quotas under restriction (%)"),
        _("Ordinary work may then wait only within this part of its quotas."),
    ),
    "reducedModes": (_("Reduced modes"), _("Cheaper ways to do the work under overload, the richest first.")),
    "minimum": (_("Stated minimum"), _("What the work must still deliver.")),
    "batchSize": (_("Items in the batch"), None),
    "dwellMs": (_("Least time in a band"), None),
    "idempotent": (_("Safe to repeat"), None),
    "protected": (_("Protected"), _("Never shed: for audit, security and regulatory work.")),
    "retryBudget": (_("Retry budget"), _("Over the first attempt and all its retries.")),
    "maxAttempts": (_("Most attempts"), None),
    "maxDurationMs": (_("Longest time"), None),
    "warnAtPercent": (_("Warn at this use (%)"), None),
    "alerts": (_("Alerts"), None),
    "capacityUsedPercent": (_("Capacity alert at (%)"), None),
    "errorRatePercent": (_("Error alert at (%)"), None),
    "queueLength": (_("Queue alert at (waiting)"), None),
    "waitUsedPercent": (_("Wait alert at this part of the longest wait (%)"), None),
    "refusalCount": (_("Refusal alert at"), None),
    "refusalWindowMs": (_("Refusals counted over"), None),
    "sustainedForMs": (_("Open after"), None),
    "calmForMs": (_("Close after"), None),
    "escalateCriticalAfterMs": (_("Escalate critical items after"), None),
    "escalateOthersAfterMs": (_("Escalate other items after"), None),
    "userId": (_("User"), None),
    "agentId": (_("Agent"), None),
    "workflowId": (_("Workflow"), None),
    "executionId": (_("Execution"), None),
    "deadline": (_("Deadline"), None),
    "maxCost": (_("Highest cost"), None),
    "maxLatencyMs": (_("Must finish within"), None),
}
_KEYS |= {
    "trust": (_("Trust"), _("Your own rating, whatever its health. Only a platform-wide owner raises it.")),
    "minTrust": (_("Least trust"), _("A resource that is rated lower, or not rated, never serves it.")),
    "minReliabilityPercent": (
        _("Least reliability (%)"),
        _("The share of a resource's recent calls that neither failed nor timed out."),
    ),
    "approvedStandIns": (
        _("Approved stand-ins"),
        _("If you list any, no other member of a pool or a fallback serves it."),
    ),
    "requiresApprovedStandIns": (_("Only approved stand-ins"), _("Even while none is listed.")),
    "workClass": (_("Class of work"), None),
    "healthPolicy": (_("A degraded member"), None),
    "WorkClass.rules": (_("Rules"), _("Work is in this class if it has everything that one rule names.")),
    "ClassRule.tenant": (_("Tenant"), _("* means all.")),
    "ClassRule.labels": (_("Labels"), _("The caller states them, unless its key is bound to them.")),
    "WorkClass.priority": (_("Priority"), _("A request, its key or its capability can only lower it.")),
    "risk": (_("Risk of delay"), _("Where deadlines do not decide, riskier work goes first.")),
    "defaultDeadlineMs": (_("Default deadline"), _("From its arrival, for a request that has none.")),
    "requiresDeadline": (_("Needs a deadline"), None),
    "precedence": (_("Precedence"), _("Of the classes that a request matches, the lowest wins.")),
}
_KEYS |= {
    "Correction.usage": (_("What was really used"), None),
    "Report.usage": (_("What was really used"), None),
    "Correction.reason": (_("Reason"), _("Kept in the audit trail with your name.")),
    "KeyTerms.user": (_("Bound to the user"), _("All its work is this user's. Empty: it may name any.")),
    "KeyTerms.agent": (_("Bound to the agent"), _("All its work is this agent's. Empty: it may name any.")),
    "KeyTerms.labels": (_("Bound to the labels"), _("All its work carries these.")),
}
_KEYS |= {
    f"{struct}.{key}": (_KEYS[key][0], _SELECTOR_HELP) for struct in ("Quota", "Budget") for key in PLAIN
}
_KEYS |= {
    f"{struct}.execution": (
        _("Execution"),
        _("*: a count for each. Unless it is prepaid, work in no execution is not counted."),
    )
    for struct in ("Quota", "Budget")
}
_KEYS |= {
    f"{struct}.labels": (_("Labels"), _("Only work that has these labels. *: each value gets its own count."))
    for struct in ("Quota", "Budget")
}

_VALUES = {
    "AGENT": _("Agent"),
    "WORKER": _("Worker"),
    "API": _("API"),
    "DATABASE": _("Database"),
    "QUEUE": _("Queue"),
    "LLM": _("Language model"),
    "VECTOR_STORE": _("Vector store"),
    "HUMAN": _("People"),
    "EXTERNAL_SERVICE": _("External service"),
    "COMPUTE": _("Compute"),
    "BUDGET": _("Budget"),
    "GLOBAL": _("Every tenant"),
    "TENANT": _("One tenant"),
    "USER": _("One user"),
    "ENFORCE": _("Enforce"),
    "OBSERVE": _("Observe only"),
    "DEFER": _("Ask again later"),
    "REJECT": _("Reject"),
    "LOWER_PRIORITY": _("Push out lower priority"),
    "ESCALATE": _("Escalate to a person"),
    "UNAVAILABLE": _("When it is down"),
    "SATURATED": _("When it is down or full"),
    "PRIMARY_FIRST": _("In the listed order"),
    "ROUND_ROBIN": _("In turn"),
    "LEAST_LOADED": _("Least loaded"),
    "LOWEST_LATENCY": _("Fastest"),
    "LOWEST_COST": _("Cheapest"),
    "WEIGHTED": _("By weight"),
    "PREFER_HEALTHY": _("Is tried last"),
    "HEALTHY_ONLY": _("Is unused while another is well"),
    "IGNORE_DEGRADED": _("Keeps its place"),
    "SECOND": _("Each second"),
    "MINUTE": _("Each minute"),
    "HOUR": _("Each hour"),
    "DAY": _("Each day"),
    "WEEK": _("Each week"),
    "MONTH": _("Each month"),
    "QUARTER": _("Each quarter"),
    "YEAR": _("Each year"),
    "TOTAL": _("In total"),
    "PREPAID": _("Prepaid"),
    "REQUESTS": _("Requests"),
    "TOKENS": _("Tokens"),
    "CONCURRENCY": _("Calls at once"),
    "CRITICAL": _("Critical"),
    "HIGH": _("High"),
    "MEDIUM": _("Medium"),
    "NORMAL": _("Normal"),
    "LOW": _("Low"),
    "BACKGROUND": _("Background"),
    "MON": _("Mon"),
    "TUE": _("Tue"),
    "WED": _("Wed"),
    "THU": _("Thu"),
    "FRI": _("Fri"),
    "SAT": _("Sat"),
    "SUN": _("Sun"),
    **ROLE_CHOICES,
}
_RATES = {
    "Second": _("%(unit)s a second"),
    "Minute": _("%(unit)s a minute"),
    "Hour": _("%(unit)s an hour"),
    "Day": _("%(unit)s a day"),
}


def label_and_help(key: str, within: str = "") -> tuple[str, str]:
    """`within` is the Struct or key that holds it, for a key whose meaning depends on that."""
    label, help_text = _KEYS.get(f"{within}.{key}") or _KEYS.get(key) or (_from_name(key), None)
    return str(label), str(help_text or "")


def label(key: str) -> str:
    if key.startswith(LABEL_PREFIX):
        return str(_("Label %s") % key.removeprefix(LABEL_PREFIX))
    return label_and_help(key)[0]


def value_name(value: str) -> str:
    return str(_VALUES.get(value) or value.replace("_", " ").capitalize())


def unit_name(unit: str) -> str:
    """One's own units go by their ids."""
    return value_name(unit) if unit in MEASURES else label(unit) if unit in BUILT_IN else unit


def amounts_in_words(amounts: Mapping[str, int], without: Container[str] = ()) -> str:
    shown = sorted(unit for unit in amounts if unit not in without)
    return "; ".join(f"{unit_name(unit)}: {words.number(amounts[unit])}" for unit in shown)


def in_order(values: Iterable[str]) -> list[str]:
    """As listed above (Monday first, minutes before days), rather than by the alphabet."""
    rank = {value: place for place, value in enumerate(_VALUES)}
    return sorted(values, key=lambda value: rank.get(value, len(rank)))


def _from_name(key: str) -> str:
    if rate := RATE_NAME.fullmatch(key):
        return _RATES[rate[2]] % {
            "unit": unit_name(rate[1].upper() if rate[1].upper() in MEASURES else rate[1])
        }
    return re.sub("(?=[A-Z])", " ", key.removesuffix("Ms")).strip().capitalize()
