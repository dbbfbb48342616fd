"""One OpenAPI 3.1 document for both kinds of route: drf-spectacular's, with msgspec's schemas."""

import inspect
import re
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, get_type_hints

import msgspec
from django.urls import path
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse

from apps.api import examples
from apps.api.authentication import KeyAuthentication
from apps.api.descriptions import descriptions_of
from apps.api.formats import File
from apps.api.gate import PROBLEM_TYPE
from apps.api.json_schemas import Schema, Schemas, fit_to_parameter
from apps.api.meanings.codes import CODES
from apps.api.meanings.item_kinds import ITEM_KINDS
from apps.api.meanings.reasons import REASONS
from apps.api.planner import bodies
from apps.api.planner.http import ProblemBody
from apps.api.planner.routes import PLANNER_ROUTES
from apps.api.routing import PREFIX, router
from apps.api.signatures import Signature
from apps.api.viewsets import ViewSet
from apps.attention.event_types import EVENT_TYPES
from apps.kernel.model.values import Id, Text

_PROBLEMS = {
    400: "Bad input. `field` says where.",
    401: "No valid key.",
    403: "The key is not permitted to do this.",
    404: "Unknown, or another tenant's.",
    409: "In the wrong state, or changed since you read it.",
    413: "The body is over 1 MiB.",
    422: "The idempotency key was used for another request.",
    429: "This key calls too fast, or has too many calls open.",
    503: "The outcome is unknown. Repeat the call.",
}
_MEANINGS = {
    ("Answer", "reason"): REASONS,
    ("ProblemBody", "code"): CODES,
    ("CloudEvent", "type"): EVENT_TYPES,
    ("AttentionItem", "kind"): ITEM_KINDS,
}
_HEADERS = {
    "Capacity-Tenant": (Id, "Act as if the key were for this tenant alone"),
    "If-Match": (Text, "The object's ETag as you read it: the same as `version`"),
    "Idempotency-Key": (Text, "The same as `idempotencyKey`"),
}


class KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: AutoSchema) -> Schema:
        return {"type": "http", "scheme": "bearer"}


class Planning(ViewSet):
    """Stands for one of the planner's routes, which Starlette serves."""

    tag = "Planning"
    permission_classes = []
    route: Any = None

    @property
    def signature(self) -> Signature:
        answer = get_type_hints(self.route.handle)["return"]
        return Signature(self.route.body, self.route.query, {200: answer}, self.route.summary)

    def stand_in(self) -> None: ...


class StructSchema(AutoSchema):
    """Describes an action by its signature."""

    view: Any

    def __init__(self, schemas: Schemas) -> None:
        super().__init__()
        self.schemas = schemas

    def get_operation(self, *where: Any, **more: Any) -> Schema:
        operation = super().get_operation(*where, **more) or {}
        body = self.view.signature.body
        problems = [400, 401, 403, 404, 429, 503, *([] if self.method == "GET" else [409, 413])]
        for status in sorted([*problems, 422] if body is bodies.Ask else problems):
            operation["responses"][str(status)] = {"$ref": f"#/components/responses/Problem{status}"}
        if body and self.method != "DELETE":
            content = {media: {"schema": schema} for media, schema in self._content(body).items()}
            operation["requestBody"] = request = {"required": True, "content": content}
            if not isinstance(body, File):
                content["application/json"]["example"] = examples.body(body)
                request["required"] = any(each.required for each in msgspec.structs.fields(body))
        return operation

    def get_operation_id(self) -> str:
        words = re.findall("[a-z]+", self.path.removeprefix(PREFIX).replace("{", "by-"))
        return self.method.lower() + "".join(map(str.title, words))

    def get_tags(self) -> list[str]:
        return [self.view.tag or super().get_tags()[0].replace("-", " ").capitalize()]

    def get_summary(self) -> str:
        return self._paragraphs()[0].removesuffix(".")

    def get_description(self) -> str:  # type: ignore[override]
        roles = [each.role_for(self.method) for each in self.view.get_permissions()]
        return "\n\n".join(
            [*self._paragraphs()[1:], *(f"Needs at least the role `{each}`." for each in roles)]
        )

    def get_override_parameters(self) -> list[Any]:
        signature, of = self.view.signature, self.schemas.of
        found = [OpenApiParameter("id", {"type": "string", "minLength": 1}, "path")] * ("{id}" in self.path)
        described = descriptions_of(signature.query) if signature.query else {}
        for each in msgspec.structs.fields(signature.query) if signature.query else ():
            if each.name == "labels":  # OpenAPI has no pattern for a parameter's name.
                about = "Any label may be named in this way: `label.NAME`."
                found.append(OpenApiParameter("label.project", of(Text), description=about))
            else:
                about = described.get(each.name, "")
                found.append(
                    OpenApiParameter(
                        each.encode_name, of(each.type), required=each.required, description=about
                    )
                )
        takes = {"If-Match": signature.takes_version, "Idempotency-Key": signature.body is bodies.Ask}
        return found + [
            OpenApiParameter(name, of(type_), "header", description=about)
            for name, (type_, about) in _HEADERS.items()
            if takes.get(name, True)
        ]

    def get_response_serializers(self) -> Any:
        return {
            (status, media): OpenApiResponse(
                schema,
                "Waiting for a second person's approval" if status == 202 else HTTPStatus(status).phrase,
            )
            for status, answer in self.view.signature.answers.items()
            for media, schema in (self._content(answer) if answer else {"": None}).items()
        }

    def get_request_serializer(self) -> None:
        return None

    def _is_list_view(self, serializer: Any = None) -> bool:
        """A list's page, filters and paging are all in its signature."""
        return False

    def _paragraphs(self) -> list[str]:
        return inspect.cleandoc(self.view.signature.about).format(self=self.view).split("\n\n")

    def _content(self, type_: Any) -> dict[str, Any]:
        if isinstance(type_, tuple):  # the caller chooses with `Accept`
            return {media: schema for each in type_ for media, schema in self._content(each).items()}
        if isinstance(type_, File):
            return {each: {"type": "string", "format": "binary"} for each in type_.content_types}
        return {"application/json": self.schemas.of(type_)}


class Generator(SchemaGenerator):
    def __init__(self) -> None:
        planners = [
            path(
                each.path[1:].replace("{id}", "<id>"),
                Planning.as_view({each.method.lower(): "stand_in"}, route=each),
            )
            for each in PLANNER_ROUTES
        ]
        super().__init__(patterns=[*planners, *router.urls], api_version=version("capacity-platform"))  # type: ignore[no-untyped-call]
        self.schemas = Schemas()

    def create_view(self, *endpoint: Any) -> Any:
        view = super().create_view(*endpoint)  # type: ignore[no-untyped-call]
        view.schema = StructSchema(self.schemas)
        return view


def document() -> Schema:
    generator = Generator()
    made: Schema = generator.get_schema(public=True)  # type: ignore[no-untyped-call]
    problem = {PROBLEM_TYPE: {"schema": generator.schemas.of(ProblemBody)}}
    made["components"]["responses"] = {
        f"Problem{status}": {"description": meaning, "content": problem}
        for status, meaning in _PROBLEMS.items()
    }
    operation = generator.schemas.of(bodies.Operation)
    made["components"]["schemas"] = components = generator.schemas.fill([made, operation])
    components["Batch"]["properties"]["operations"]["items"] = operation
    _explain_words(components)
    operations = [each for methods in made["paths"].values() for each in methods.values()]
    for parameter in (parameter for each in operations for parameter in each["parameters"]):
        fit_to_parameter(parameter["schema"])
    tags = sorted({each["tags"][0] for each in operations}, key=lambda tag: (tag != Planning.tag, tag))
    return made | {"tags": [{"name": tag} for tag in tags]}


def _explain_words(components: dict[str, Schema]) -> None:
    """These fields are no enumerations, because a later version may add a word."""
    for (title, name), meanings in _MEANINGS.items():
        for each in components.values():
            if each["title"] == title and (field := each["properties"].get(name)):
                listed = "\n".join(f"- `{word}`: {meaning}" for word, meaning in meanings.items())
                field["description"] = f"{field.get('description', 'One of a list of words.')}\n\n{listed}"
                field["x-meanings"] = meanings
