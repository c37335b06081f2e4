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


class _Blocking(threading.local):
    deadline: float | None = None  # None unless the thread is in wait()


_blocking = _Blocking()


def wait(call: Coroutine[Any, Any, _T], timeout: float | None = None) -> _T:
    """Make one of this package's calls without await: mcprt.wait(linear.list_issues(team="Engineering")).

    It needs no event loop, and works while one is running. Ctrl-C cancels the call. So does
    the end of the timeout, in seconds, and the McpError then says whether a tool may have run.
    """
    outer = _blocking.deadline
    _blocking.deadline = math.inf if timeout is None else time.monotonic() + timeout
    try:
        call.send(None)  # each Inbox now blocks, so the call runs to its end
    except StopIteration as end:
        result: _T = end.value
        return result
    finally:
        _blocking.deadline = outer
    call.close()
    raise TypeError("mcprt.wait can wait only for mcprt's own calls; use asyncio.run for other async code")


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
