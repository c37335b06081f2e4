"""Call the tools of MCP servers through mcprt, which holds the credentials.

    import mcprt

    demo = mcprt.integration("demo")
    found = await demo.search(query="launch")
    found = mcprt.wait(demo.search(query="launch"))  # outside async code

The first call starts mcprt as a child process, which ends when Python does.
Its warnings go to the logger "mcprt".
"""

from ._client import DEFAULT as _DEFAULT
from ._client import Client
from ._errors import Denied, McpError, McpToolError, NotEnabled
from ._integration import McpIntegration
from ._process import close_all as close
from ._toolset import ToolSet
from ._types import ModelTool, Question, Response
from ._waiting import wait

integration = _DEFAULT.integration
integrations = _DEFAULT.integrations
search = _DEFAULT.search
run_script = _DEFAULT.run_script
tool_set = _DEFAULT.tool_set

__all__ = [
    "Client",
    "Denied",
    "McpError",
    "McpIntegration",
    "McpToolError",
    "ModelTool",
    "NotEnabled",
    "Question",
    "Response",
    "ToolSet",
    "close",
    "integration",
    "integrations",
    "run_script",
    "search",
    "tool_set",
    "wait",
]
