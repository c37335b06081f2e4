"""Where the default client finds mcprt. An export writes its own copy of this file."""

from ._origin import Origin

ORIGIN = Origin()
