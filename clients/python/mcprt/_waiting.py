"""Waits for mcprt's lines, in an event loop or without one."""

import asyncio
import contextlib
import math
import queue
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from . import _ipython

_T = TypeVar("_T")

_SIGNAL_CHECK = 0.1  # seconds; on Windows, Ctrl-C does not interrupt a wait for a lock
_OTHERWISE = "for other async code, use await, or asyncio.run if no loop is running"


class _Blocking(threading.local):
    deadline: float | None = None  # None unless the thread is in wait()


_blocking = _Blocking()


def wait(call: Coroutine[Any, Any, _T], timeout: float | None = None) -> _T:
    """Make one of this package's calls without await: mcprt.wait(linear.list_issues(team="Engineering")).

    It needs no event loop, and works while one is running. Ctrl-C cancels the call. So does
    the end of the timeout, in seconds, and the McpError then says whether a tool may have run.
    """
    if not isinstance(call, Coroutine):
        raise TypeError(
            f"mcprt.wait takes one call, such as demo.list(), and not a {type(call).__name__}; {_OTHERWISE}"
        )
    outer = _blocking.deadline
    _blocking.deadline = math.inf if timeout is None else time.monotonic() + timeout
    try:
        awaited = call.send(None)  # each Inbox now blocks, so the call runs to its end
    except StopIteration as end:
        result: _T = end.value
        return result
    finally:
        _blocking.deadline = outer
    if asyncio.isfuture(awaited):
        awaited.cancel()  # or a running loop would still make the calls of a gather, after this error
        awaited.add_done_callback(lambda ended: ended.cancelled() or ended.exception())  # so that asyncio logs nothing
    call.close()
    raise TypeError(f"mcprt.wait can wait only for mcprt's own calls; {_OTHERWISE}")


class DeadlineError(Exception):
    """The timeout of wait() has passed."""


class Inbox:
    """Carries the lines about one request from the thread that reads them to the caller."""

    def __init__(self) -> None:
        self._deadline = _blocking.deadline
        if self._deadline is None:
            self._loop = asyncio.get_running_loop()
            self._awaited: asyncio.Queue[bytes] = asyncio.Queue()
            _ipython.note_call(self._loop)
        else:
            self._blocked: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def put(self, line: bytes) -> None:
        if self._deadline is None:
            with contextlib.suppress(RuntimeError):  # the loop is closed, so nobody waits
                self._loop.call_soon_threadsafe(self._awaited.put_nowait, line)
        else:
            self._blocked.put(line)

    async def get(self) -> bytes:
        if self._deadline is None:
            return await self._awaited.get()
        while (left := self._deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                return self._blocked.get(timeout=min(left, _SIGNAL_CHECK))
        raise DeadlineError
