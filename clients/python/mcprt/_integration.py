"""An integration, whose tools are its methods."""

import inspect
import shlex
from collections.abc import Callable, Coroutine, Mapping
from types import MappingProxyType
from typing import Any

from ._connection import Connection, shared
from ._default import ORIGIN
from ._errors import McpError
from ._types import Arguments, Ask, Progress

ToolFunction = Callable[..., Coroutine[Any, Any, Any]]

# IPython and agents' kernels look for these, and may call what they find.
_PROBED = ("run", "getdoc", "trait_names")


class _Omitted:
    def __repr__(self) -> str:
        return "..."


class McpIntegration:
    """One integration. Each of its tools is an async method that takes keyword arguments.

    In a method's name, _ stands for each character that a name cannot have. A _ follows a keyword,
    "run", and a name that this class has. call_tool reaches any tool by its own name.

    Attributes:
        server: The integration's name. A subclass may set it.
        url, bearer_token_env: These only word the advice on how to add a missing server. The user's
            config alone decides which credential goes where.
    """

    server: str = ""
    url: str | None = None
    bearer_token_env: str | None = None

    _connection: Connection = shared(ORIGIN)
    _functions: Mapping[str, dict[str, Any]] = MappingProxyType({})  # of the last listing, by method name

    def __init__(self, server: str | None = None) -> None:
        if server is not None:
            self.server = server
        if not self.server:
            raise TypeError(f'{type(self).__name__} has no server: set server = "NAME" in a subclass, or give the name')

    def __repr__(self) -> str:
        return f"<mcprt integration {self.server!r}>"

    async def list_tools(self) -> list[dict[str, Any]]:
        """Return the tools' MCP definitions, each with a name, a description and an inputSchema.

        From then on, help() describes each tool's method, and dir() lists them.
        """
        functions = await self._request("list_tools")
        self._functions = {function["attribute"]: function for function in functions if function["attribute"]}
        return [{"description": "", "inputSchema": {"type": "object"}, **f["definition"]} for f in functions]

    async def call_tool(
        self,
        name: str,
        arguments: Arguments | None = None,
        *,
        raw: bool = False,
        progress: Progress | None = None,
        ask: Ask | None = None,
    ) -> Any:
        """Call a tool by its own name.

        The value is the structured content, or else the JSON object or array in the only text, or
        else the text, or else the list of blocks. A warning is logged if the result has more.

        Args:
            raw: Return the whole MCP result.
            progress: Is called with (done, total, message) for each of the server's reports.
            ask: Is called with each of the server's questions. It returns the form's content, or {} to
                agree to visit a page, or None to decline. Without it, questions are declined.
        """
        return await self._request("call_tool", name=name, arguments=arguments, raw=raw, progress=progress, ask=ask)

    async def list_resources(self) -> list[dict[str, Any]]:
        """Return the resources, and then the templates, which have a uriTemplate in place of a uri."""
        return list(await self._request("list_resources"))

    async def read_resource(self, uri: str, *, raw: bool = False) -> Any:
        """Return a resource's text, or the list of its parts if any is binary. raw gives the whole MCP result."""
        return await self._request("read_resource", name=uri, raw=raw)

    async def list_prompts(self) -> list[dict[str, Any]]:
        """Return the prompts' MCP definitions."""
        return list(await self._request("list_prompts"))

    async def get_prompt(self, name: str, arguments: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Fill in a prompt, and return the MCP result, which has the messages."""
        return dict(await self._request("get_prompt", name=name, arguments=arguments))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._functions]

    def __getattr__(self, name: str) -> ToolFunction:
        if name.startswith("_") or name in _PROBED:
            raise AttributeError(f"{self.server} has no attribute {name!r}; call_tool reaches a tool of any name")

        async def tool(arguments: Arguments | None = None, /, **keywords: Any) -> Any:
            if not isinstance(arguments, Mapping | None):
                raise TypeError(f"{tool.__qualname__} takes its arguments as keywords, or in one dict")
            return await self.call_tool(await self._own_name(name), {**(arguments or {}), **keywords})

        tool.__name__, tool.__qualname__ = name, f"{self.server}.{name}"
        tool.__doc__ = f"Calls a tool of {self.server}. To have its description here, await list_tools() first."
        if function := self._functions.get(name):
            tool.__doc__ = function["doc"]
            vars(tool)["__signature__"] = _signature(function)
        return tool

    async def _own_name(self, attribute: str) -> str:
        """Return the name of a method's tool. Only a name with _ in it can stand for another."""
        if "_" in attribute and attribute not in self._functions:
            try:
                await self.list_tools()
            except McpError as error:  # an integration's own tool may work without its server
                if error.kind == "timeout":
                    raise
        function = self._functions.get(attribute)
        return str(function["definition"]["name"]) if function else attribute

    async def _request(self, method: str, **fields: Any) -> Any:
        try:
            return await self._connection.request(method, integration=self.server, **fields)
        except McpError as error:
            if self.url and error.message == f'there is no integration named "{self.server}"':
                flags = ["--bearer-token-env", self.bearer_token_env] if self.bearer_token_env else []
                error.hint = "to add it, run: " + shlex.join(["mcprt", "add", self.server, self.url, *flags])
            raise


def _signature(function: dict[str, Any]) -> inspect.Signature:
    kind = inspect.Parameter.KEYWORD_ONLY
    required = [inspect.Parameter(name, kind) for name in function.get("required", ())]
    optional = [inspect.Parameter(name, kind, default=_Omitted()) for name in function.get("optional", ())]
    return inspect.Signature(required + optional)
