"""Passes mcprt's warnings to logging, on a thread of its own, so that a full stderr holds up no call."""

import logging
import os
import re
import threading
from collections import deque

logger = logging.getLogger("mcprt")

_MAX_BACKLOG = 10_000
_PATIENCE = 2.0  # seconds for which a caller waits for the handlers

# These are the control characters but tab and line feed, and those that reorder text.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(text: str, hint: str = "") -> str:
    """Return a message that is safe on a terminal. Later lines are indented, so that none can pass for the hint."""
    lines = text.replace("\r\n", "\n").rstrip("\n").replace("\n", "\n  ")
    if hint:
        lines += "\nhint: " + hint
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", lines)


class _Backlog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._records: deque[tuple[int, str]] = deque()  # the first is being logged
        self._dropped = 0
        self._is_stuck = False
        self._thread: threading.Thread | None = None

    def add(self, level: int, text: str, hint: str = "") -> None:
        """Log a message soon."""
        if not logger.isEnabledFor(level):
            return
        with self._changed:
            if len(self._records) < _MAX_BACKLOG:
                self._records.append((level, escape(text, hint)))
            else:
                self._dropped += 1
            self._changed.notify_all()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="mcprt log", daemon=True)
                self._thread.start()

    def flush(self) -> None:
        """Return once all messages are logged, unless a handler is stuck."""
        with self._changed:
            if not self._is_stuck:
                self._is_stuck = not self._changed.wait_for(lambda: not self._records, _PATIENCE)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._records)
                level, text = self._records[0]
            logger.log(level, "%s", text)
            with self._changed:
                self._records.popleft()
                if self._dropped and not self._records:
                    self._records.append((logging.WARNING, f"{self._dropped} messages were dropped: the log was full"))
                    self._dropped = 0
                if not self._records:
                    self._is_stuck = False
                    self._changed.notify_all()


backlog = _Backlog()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=backlog.reset)
