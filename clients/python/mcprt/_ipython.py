"""Makes Ctrl-C cancel a cell's calls in IPython's terminal.

There, Ctrl-C only stops the event loop. The cell's task would stay, and would go on with its
calls during the next cell that awaits anything.
"""

import asyncio
import sys
import threading
from typing import Any

_CLEANUP_TIME = 5.0  # seconds

_loop: asyncio.AbstractEventLoop | None = None  # that of the present cell's calls


def note_call(loop: asyncio.AbstractEventLoop) -> None:
    """Note that the present cell, if there is one, awaits a call."""
    global _loop
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    shell = get_shell() if get_shell else None
    if shell is not None and threading.current_thread() is threading.main_thread():
        if _after_cell not in shell.events.callbacks["post_run_cell"]:
            shell.events.register("post_run_cell", _after_cell)
        _loop = loop


def _after_cell(result: Any) -> None:
    global _loop
    loop, _loop = _loop, None
    if loop is None or loop.is_running() or loop.is_closed():
        return
    if isinstance(getattr(result, "error_in_exec", None), KeyboardInterrupt):
        for task in asyncio.all_tasks(loop):
            if getattr(task.get_coro(), "__name__", "") == "run_cell_async":
                task.cancel()
                loop.run_until_complete(asyncio.wait([task], timeout=_CLEANUP_TIME))
