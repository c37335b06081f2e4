"""The tools of one agent's run, as a model sees them."""

import weakref
from collections.abc import Sequence
from typing import Any

from ._connection import Connection, ids
from ._errors import McpError, from_json
from ._types import Arguments, Console, ModelTool, Progress, Response


def listed(argument: str, names: Sequence[str] | None) -> list[str] | None:
    """Return a copy of the names. A type checker takes one string for a sequence of them, so this must refuse it."""
    if isinstance(names, str):
        raise TypeError(f"{argument} is a list: write [{names!r}]")
    return None if names is None else list(names)


class ToolSet:
    """Tool definitions for a model, and responses to its calls. Client.tool_set makes one.

    A set is a session of its own: the check of data flow goes by all that it, and the sets made from it, have read.
    """

    def __init__(self, connection: Connection, session: str, terms: dict[str, Any]) -> None:
        self._connection = connection
        self._session = session
        self._terms = {**terms, "id": next(ids)}
        weakref.finalize(self, connection.forget_set, self._terms["id"])

    def narrow(
        self, *, allow: Sequence[str] | None = None, deny: Sequence[str] = (), read_only: bool = False
    ) -> "ToolSet":
        """Return a set with only what both this set and the arguments allow.

        The patterns match the model's names, as "notes__*" and "*__delete_*" do. An empty allow allows nothing.
        """
        restriction = {"allow": listed("allow", allow), "deny": listed("deny", deny), "read_only": read_only}
        return self._with(restrictions=[*self._terms.get("restrictions", ()), restriction])

    def lenient(self, patience: float) -> "ToolSet":
        """Return a set in which no integration is required, and that waits only so many seconds for any."""
        return self._with(patience=patience)

    def code(self) -> "ToolSet":
        """Return a set that offers two tools in place of all: search, and run for a script that calls the others."""
        return self._with(code=True)

    async def tools(self) -> list[ModelTool]:
        """Return the tools to offer the model, with names such as notes__list. Call it before each turn."""
        return list(await self._request("offer"))

    async def search(self, words: str, limit: int = 10) -> list[ModelTool]:
        """Return the tools that match best. A limit of 0 gives all that match."""
        return list(await self._request("search", name=words, limit=limit))

    async def instructions(self) -> str:
        """Return what the servers say of their tools, for a system prompt. Call it after tools()."""
        return str(await self._request("instructions"))

    async def problems(self) -> list[McpError]:
        """Say why the last tools() left something out."""
        return [from_json(problem) for problem in await self._request("problems")]

    async def call(self, name: str, arguments: Arguments | str | None = None) -> str:
        """Run the tool that the model chose, and return what it should read: JSON within the result policy.

        The arguments may be the JSON text that the model wrote. If the call fails in any way, the
        response says so, and has isError set. An McpError means that the run cannot go on as it is.
        """
        return str(await self._request("respond", name=name, arguments=arguments))

    async def call_blocks(self, name: str, arguments: Arguments | str | None = None) -> Response:
        """Do as call() does, for a model that takes images. Up to 8 media of up to 5 MiB each keep their data."""
        response = await self._request("respond", name=name, arguments=arguments, raw=True)
        return {"content": response["content"], "isError": response.get("isError", False)}

    async def run_script(
        self,
        source: str,
        arguments: Arguments | None = None,
        *,
        console: Console | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Do as Client.run_script does, with each of the script's calls held to this set."""
        return await self._request("run_script", name=source, arguments=arguments, console=console, progress=progress)

    def _with(self, **terms: object) -> "ToolSet":
        return ToolSet(self._connection, self._session, {**self._terms, **terms})

    async def _request(self, method: str, **fields: Any) -> Any:
        return await self._connection.request(method, session=self._session, set=self._terms, **fields)
