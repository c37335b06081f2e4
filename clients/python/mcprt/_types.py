"""The shapes of what mcprt sends, and of the functions that a caller gives."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypedDict


class ModelTool(TypedDict):
    """A tool as a model is offered it. A model API takes the first three keys."""

    name: str
    description: str
    inputSchema: dict[str, Any]
    integration: str
    tool: str
    readOnly: bool


class Response(TypedDict):
    """What a model should be given for a call, as MCP's content blocks. Media are in base64."""

    content: list[dict[str, Any]]
    isError: bool


class Question(TypedDict):
    """What a server asks during a call. It has the schema of a form to fill in, or else a URL to visit."""

    server: str
    message: str
    schema: dict[str, Any] | None
    url: str


Arguments = Mapping[str, Any]
Progress = Callable[[float, float, str], object]
Console = Callable[[str], object]
Ask = Callable[[Question], Arguments | Awaitable[Arguments | None] | None]
