"""The way to all the integrations of one home and config."""

import dataclasses
import os
import secrets
from collections.abc import Sequence
from typing import Any

from ._connection import Connection, shared
from ._default import ORIGIN
from ._integration import McpIntegration
from ._toolset import ToolSet, listed
from ._types import Arguments, Console, ModelTool, Progress

_Path = str | os.PathLike[str] | None


class Client:
    """An mcprt process of its own, which the first call starts. The package's functions are those of a default client.

    Args:
        binary: The program. The default is MCPRT_BINARY, or the one that made the export, or mcprt on the PATH.
        home: Takes the place of MCPRT_HOME.
        config: A file to read too, as with --config.
        cwd: The folder that decides the project. The default is the current one, at the first call.
    """

    def __init__(self, *, binary: _Path = None, home: _Path = None, config: _Path = None, cwd: _Path = None) -> None:
        given = {"given_binary": binary, "given_home": home, "config": config, "given_folder": cwd}
        if "" in given.values():  # as an unset variable gives
            raise ValueError("a path is empty: give it a value, or leave it out")
        paths = {key: os.path.abspath(os.path.expanduser(path)) for key, path in given.items() if path is not None}
        self._connection = Connection(dataclasses.replace(ORIGIN, **paths))

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the process and its servers, and cancel their calls. The next call starts mcprt again."""
        self._connection.close()

    def integration(self, name: str) -> McpIntegration:
        """Return an integration. This contacts nothing."""
        integration = McpIntegration(name)
        integration._connection = self._connection
        return integration

    async def integrations(self) -> list[dict[str, Any]]:
        """Return each integration's name and status, as "mcprt list --json" does."""
        return list(await self._connection.request("integrations"))

    async def search(self, words: str, limit: int = 10) -> list[ModelTool]:
        """Return the tools that match best, of all integrations that are ready. A limit of 0 gives all that match."""
        return list(await self._connection.request("search", name=words, limit=limit))

    async def run_script(
        self,
        source: str,
        arguments: Arguments | None = None,
        *,
        console: Console | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Run JavaScript or TypeScript in the sandbox, and return its value. It reads the arguments as args.

        console is called with each message that the script prints. Without it, they are logged.
        """
        return await self._connection.request(
            "run_script", name=source, arguments=arguments, console=console, progress=progress
        )

    def tool_set(self, integrations: Sequence[str] | None = None) -> ToolSet:
        """Return the tools of the named integrations, or of all that are neither hidden nor disabled."""
        return ToolSet(self._connection, secrets.token_hex(8), {"only": listed("integrations", integrations)})


DEFAULT = Client()
DEFAULT._connection = shared(ORIGIN)
