"""The upstreams file. It names the variables that hold secrets, and holds none itself."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from apps.kernel.model.schema import Shape
from apps.kernel.model.values import MINUTE_MS, Id, PositiveMs, Text

Api: TypeAlias = Literal["OPENAI", "AZURE_OPENAI", "ANTHROPIC", "BEDROCK", "VERTEX", "HTTP", "MCP"]


class UpstreamSpec(Shape, frozen=True, kw_only=True):
    """A service that the gateway may call."""

    id: Id
    """What a resource's `upstream.id` names."""
    api: Api
    """The format that it speaks. `OPENAI` also serves for any compatible server."""
    url: Annotated[str, Meta(max_length=2000)]
    """What that API's SDK takes as its base URL."""
    secret_env: Text | None = None
    """The environment variable that holds its secret."""
    secret_header: Text | None = None
    """The header that carries the secret, if not the API's usual one."""
    secret_scheme: Text | None = None
    """The word before the secret. By default it is `Bearer` in `Authorization`, and none elsewhere."""
    headers: dict[Text, Text] = {}
    """Headers to add to every call, in place of the caller's."""
    timeout_ms: PositiveMs = 10 * MINUTE_MS
    """How long it may be silent."""
    api_version: Id | None = None
    """For Azure: the version to use in place of its `v1` API."""
    region: Id | None = None
    """For Bedrock and Vertex. By default it is the one in the `url`, or for Vertex else `global`."""
    project: Id | None = None
    """For Vertex. By default it is that of the credentials."""
    shared_objects: tuple[Text, ...] = ()
    """What the operator has stored there, such as a vector store, for every tenant's calls to name."""


class UpstreamsFile(Shape, frozen=True):
    upstreams: tuple[UpstreamSpec, ...]
    """The services that the gateway may call."""
