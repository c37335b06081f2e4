"""The exceptions."""

from typing import Any

from ._log import escape


class McpError(Exception):
    """A request failed.

    Attributes:
        kind: What went wrong, as the command line spells it, such as "not_found".
        message: The cause. It may quote a server.
        hint: The fix, or "".
        may_have_run: Whether a tool call reached a server, or may have. If so, check before you repeat it.
        approval: The id of the request that waits for the user's yes, or None.
        result: The whole MCP result of a tool that reported failure, or None.
    """

    def __init__(self, message: str, kind: str = "tool_error", hint: str = "", *, may_have_run: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.hint = hint
        self.may_have_run = may_have_run
        self.approval: str | None = None
        self.result: dict[str, Any] | None = None

    def __str__(self) -> str:
        return escape(self.message, self.hint)


class McpToolError(McpError):
    """The tool or the script reported failure."""


class NotEnabled(McpError):
    """The server is disabled, or it has no credentials, or it rejected them. The hint says what to do."""


class Denied(McpError):
    """A filter or a rule refused the call, or the call waits for the user's approval."""


for _type in (McpError, McpToolError, NotEnabled, Denied):
    _type.__module__ = "mcprt"  # so that a traceback shows the name to import

_TYPES = {"tool_error": McpToolError, "not_enabled": NotEnabled, "authorization": NotEnabled, "denied": Denied}


def from_json(error: dict[str, Any], result: dict[str, Any] | None = None) -> McpError:
    """Return the exception for one of mcprt's error objects."""
    kind = error["kind"]
    made = _TYPES.get(kind, McpError)(error["message"], kind, error["hint"], may_have_run=error["may_have_run"])
    made.approval = error.get("approval")
    made.result = result
    return made


def unanswered(message: str, kind: str, *, may_have_run: bool) -> McpError:
    """Return the error for a request that got no answer. The kind applies if no tool can have run."""
    if may_have_run:
        hint = "a tool may have run; check at the server before you repeat the call"
        return McpError(message, "outcome_unknown", hint, may_have_run=True)
    return McpError(message, kind, "no tool has run, so you may try again")
