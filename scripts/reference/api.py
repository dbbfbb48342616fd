"""The HTTP API's pages, from its OpenAPI document."""

from collections.abc import Iterator

from apps.api.json_schemas import Schema
from scripts.reference import shapes
from scripts.reference.markdown import glossary, joined, page, table

_SCHEMAS = "api-schemas.md"
_ABOUT = (
    "A running server has the same as OpenAPI 3.1 at `/api/schema`, and as Swagger UI at `/api/docs`. "
    "Neither needs a key. Every call may answer with an [error](errors.md)."
)


def pages(document: Schema) -> dict[str, str]:
    components = document["components"]["schemas"]
    planning, *others = [each["name"] for each in document["tags"]]

    def meanings(component: str, field: str, heading: str) -> str:
        return glossary(heading, components[component]["properties"][field]["x-meanings"])

    return {
        "planner-api.md": page(
            "Planner API",
            "These are the calls that [a program makes around its work](../how-to/call-over-http.md). "
            f"{_ABOUT}",
            *_calls(document, planning, "##"),
        ),
        "governance-api.md": page(
            "Governance API",
            f"These calls do [what the admin does](../how-to/automate-the-admin.md). {_ABOUT}",
            *(joined(f"## {tag}", *_calls(document, tag, "###")) for tag in others),
        ),
        _SCHEMAS: page(
            "Bodies and answers",
            "These are the objects of the [planner API](planner-api.md) and the "
            "[governance API](governance-api.md).",
            shapes.sections(components, sorted(components)),
        ),
        "reasons.md": page(
            "Reasons",
            "An answer's `reason` says why the work is not running, and its `limitedBy` names the limit.",
            meanings(_answer_of(document), "reason", "Reason"),
        ),
        "errors.md": page(
            "Errors",
            "An error is an RFC 9457 problem with a `code`, a `detail`, and the `field` at fault if there is "
            "one. Only after `OUTCOME_UNKNOWN` may the call have changed anything. Rarer conflicts have "
            "codes "
            "of their own, which their `detail` explains.",
            meanings("ProblemBody", "code", "Code"),
        ),
        "events.md": page(
            "Events",
            "The `type` of each [event](../how-to/receive-events.md) is `capacity.` and one of these names.",
            meanings("CloudEvent", "type", "Name"),
        ),
        "attention-items.md": page(
            "Attention items",
            "These are the causes that [call a person](../how-to/get-alerts.md). Their thresholds are under "
            "[`alerts`](configuration.md#alerts).",
            meanings("AttentionItem", "kind", "Kind"),
        ),
    }


def _answer_of(document: Schema) -> str:
    answer = document["paths"]["/api/v1/admissions"]["post"]["responses"]["200"]
    return shapes.reached(answer, document["components"]["schemas"])[0]


def _calls(document: Schema, tag: str, level: str) -> Iterator[str]:
    for path, methods in document["paths"].items():
        for method, call in methods.items():
            if call["tags"][0] == tag:
                yield joined(f"{level} {method.upper()} {path}", *_about(call))


def _about(call: Schema) -> Iterator[str]:
    yield f"{call['summary']}. {call.get('description', '')}".strip()
    takes = [f"It takes {_content(call['requestBody'])}."] if "requestBody" in call else []
    answers = [
        f"It answers {status}{f' with {_content(answer)}' if 'content' in answer else ''}."
        for status, answer in call["responses"].items()
        if status < "400"
    ]
    yield " ".join([*takes, *answers])
    rows = (
        (
            f"`{each['name']}`" + " (header)" * (each["in"] == "header"),
            shapes.type_of(each["schema"], _SCHEMAS) + ", required" * each.get("required", False),
            each.get("description") or shapes.meaning_of(each["schema"]),
        )
        for each in call["parameters"]
        if each["in"] != "path" and each["name"] != "Capacity-Tenant"
    )
    yield table(["Parameter", "Type", "Meaning"], rows)


def _content(message: Schema) -> str:
    return " or ".join(
        shapes.type_of(each["schema"], _SCHEMAS) if media == "application/json" else f"`{media}`"
        for media, each in message["content"].items()
    )
