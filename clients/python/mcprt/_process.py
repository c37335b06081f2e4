"""One mcprt child, and the threads that write to it and read from it. internal/pipe has the protocol."""

import atexit
import contextlib
import logging
import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from ._codec import decode, encode
from ._errors import McpError, from_json
from ._log import backlog, logger
from ._origin import Origin
from ._waiting import Inbox

PROTOCOL = 1
ENDED = b""  # an Inbox gets this if the child has ended

_GREETING_TIME = 60.0  # seconds
_EXIT_TIME = 10.0  # seconds; after that mcprt finishes alone, as when it is still saving a token
_ABOUT_REQUEST = re.compile(rb'\{"id":(\d+),"(\w+)"')
_LEVELS = {"DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARN": logging.WARNING, "ERROR": logging.ERROR}

# This guards each child's state. A fork waits for it, so that the new process knows every pipe that it must close.
lock = threading.Lock()
_running: set["Process"] = set()


@dataclass
class Call:
    """A request that waits for its answer."""

    id: int
    line: bytes
    inbox: Inbox
    has_started: bool = False  # mcprt has said that a tool may run


class Process:
    """A child. Whoever makes one holds the lock."""

    def __init__(self, origin: Origin, folder: str) -> None:
        self._binary = origin.find_binary()
        command = [self._binary, "pipe"]
        if origin.config:
            command += ["--config", origin.config]
        if logger.isEnabledFor(logging.DEBUG):
            command.append("--verbose")
        # Ctrl-C is for Python, so the child has a group of its own.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,  # a buffer has a lock, which a fork could leave held
            cwd=folder,
            env=origin.environment(),
            start_new_session=sys.platform != "win32",
            creationflags=flags,
        )
        self.pid = self._child.pid
        self.is_stopped = False  # this process has told it to end, or does not own it
        self.ending: str | None = None  # how it has ended
        self.refusal: McpError | None = None  # why it could not serve
        self._calls: dict[int, Call] = {}
        self._outbox: queue.SimpleQueue[Call | bytes | None] = queue.SimpleQueue()
        self._greeted = threading.Event()
        _running.add(self)
        self._stderr_reader = _start(self._read_stderr)
        self._reader = _start(self._read)
        _start(self._write)

    def send(self, call: Call) -> None:
        """Send a request. Its inbox gets each line about it, or ENDED."""
        with lock:
            if self.ending is not None:
                call.inbox.put(ENDED)
            else:
                self._calls[call.id] = call
                self._outbox.put(call)

    def notify(self, method: str, about: int, **fields: object) -> None:
        """Send a message that has no answer. This takes no lock, so a finalizer may call it."""
        self._outbox.put(encode({"id": about, "method": method, **fields}))

    def cancel(self, call: Call) -> None:
        """Cancel a request, unless it has had its answer."""
        if self._calls.pop(call.id, None) is not None:
            self.notify("cancel", call.id)

    def stop(self) -> None:
        """Have the child cancel its calls, end its servers and exit. This takes no lock either."""
        self.is_stopped = True
        self._outbox.put(None)

    def join(self) -> None:
        self._reader.join(_EXIT_TIME)

    def disown(self) -> None:
        """Let go of the parent's child, after a fork."""
        self.is_stopped = True
        self._child.returncode = 0  # or Popen would warn that it is still running
        for pipe in (self._child.stdin, self._child.stdout, self._child.stderr):
            if pipe is not None:
                pipe.close()

    def _write(self) -> None:
        assert self._child.stdin is not None
        if sys.platform != "win32":  # a program may have restored the signal's default, which is to die
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        if not self._greeted.wait(_GREETING_TIME):
            self._child.kill()
        with contextlib.suppress(OSError), self._child.stdin as pipe:  # the reader reports the child's end
            while self.refusal is None and (message := self._outbox.get()) is not None:
                if isinstance(message, Call) and message.id not in self._calls:  # it has been cancelled already
                    continue
                rest = memoryview(message.line if isinstance(message, Call) else message)
                while rest:
                    rest = rest[pipe.write(rest) :]
                del message, rest  # they may be large

    def _read(self) -> None:
        lines = _lines(self._child.stdout)
        try:
            self.refusal = self._check_greeting(next(lines, b""))
            self._greeted.set()
            if self.refusal is None:
                for line in lines:
                    self._deliver(line)
                    del line  # it may be large
        finally:
            self._finish()

    def _check_greeting(self, line: bytes) -> McpError | None:
        try:
            greeting = decode(line)
            protocol, version = greeting["protocol"], greeting["version"]
        except (ValueError, LookupError, TypeError):
            problem = "did not answer as mcprt does, or is older than this package"
        else:
            if protocol == PROTOCOL:
                return None
            problem = f"is mcprt {version}, with the protocol {protocol}, and this package has the protocol {PROTOCOL}"
        hint = "install a current mcprt, and get its own package with: mcprt skills export DIR --python"
        return McpError(f"{self._binary} {problem}", "config", hint)

    def _deliver(self, line: bytes) -> None:
        about = _ABOUT_REQUEST.match(line)
        if about is None:
            _log_record(decode(line))
            return
        number, kind = int(about[1]), about[2]
        call = self._calls.pop(number, None) if kind in (b"value", b"error") else self._calls.get(number)
        if number == 0:
            self.refusal = from_json(decode(line)["error"])
        elif call is not None and kind == b"started":
            call.has_started = True
        elif call is not None:
            call.inbox.put(line)

    def _read_stderr(self) -> None:
        assert self._child.stderr is not None
        with self._child.stderr as pipe:
            for line in _lines(pipe):
                backlog.add(logging.WARNING, line.decode("utf-8", "replace"))

    def _finish(self) -> None:
        assert self._child.stdout is not None
        self._outbox.put(None)
        self._child.stdout.close()
        try:
            status = self._child.wait(_EXIT_TIME)
        except subprocess.TimeoutExpired:
            self._child.kill()
            status = self._child.wait()
        self._stderr_reader.join(1)
        with lock:
            self.ending = f"signal {-status}" if status < 0 else f"exit status {status}"
            _running.discard(self)
            calls, self._calls = self._calls, {}
        for call in list(calls.values()):
            call.inbox.put(ENDED)


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="mcprt" + work.__name__, daemon=True)
    thread.start()
    return thread


def _lines(pipe: IO[bytes] | None) -> Iterator[bytes]:
    """Yield each whole line, in linear time."""
    pieces: list[bytes] = []
    while pipe is not None and (chunk := pipe.read(1 << 16)):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            whole, pieces = [*pieces, end], []
            yield b"".join(whole)
            whole.clear()
        pieces.append(rest)


def _log_record(record: dict[str, Any]) -> None:
    details = [f" {key}={value}" for key, value in record.items() if key not in ("time", "level", "msg", "hint")]
    backlog.add(_LEVELS.get(record["level"], logging.WARNING), record["msg"] + "".join(details), record.get("hint", ""))


@atexit.register
def close_all() -> None:
    """End each mcprt process and its servers, and cancel their calls. The next call starts mcprt again."""
    with lock:
        processes = list(_running)
    for process in processes:
        process.stop()
    for process in processes:
        process.join()
    backlog.flush()


def _after_fork() -> None:
    for process in _running:
        process.disown()
    _running.clear()
    lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=_after_fork)
