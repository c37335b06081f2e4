"""Makes requests of an mcprt process, and starts one whenever there is none."""

import copy
import functools
import inspect
import itertools
import logging
import os
import secrets
import sys
from typing import Any

from ._codec import decode, encode
from ._errors import McpError, NotEnabled, from_json, unanswered
from ._log import backlog
from ._origin import Origin
from ._process import ENDED, Call, Process, lock
from ._types import Ask, Console, Progress
from ._waiting import DeadlineError, Inbox

_MAX_REQUEST = 256 << 20
_RUN_TOOLS = ("call_tool", "run_script", "respond")

# The guard knows by this id what the program has read. It outlasts a child, and a fork keeps it.
_SESSION = secrets.token_hex(8)

ids = itertools.count(1)


class Connection:
    """The way to one mcprt. It is safe for concurrent use, from any thread and any event loop."""

    def __init__(self, origin: Origin) -> None:
        self.process: Process | None = None
        self._origin = origin
        self._folder = ""
        self._environment = 0  # its hash, when the process started

    def __del__(self) -> None:
        if self.process is not None:
            self.process.stop()

    def close(self) -> None:
        process = self.process
        if process is not None and not process.is_stopped:
            process.stop()
            process.join()
            backlog.flush()

    def forget_set(self, number: int) -> None:
        if self.process is not None:
            self.process.notify("forget", number)

    async def request(
        self,
        method: str,
        *,
        progress: Progress | None = None,
        console: Console | None = None,
        ask: Ask | None = None,
        **fields: object,
    ) -> Any:
        """Return a request's value. If the process dies before a tool can have run, the next one is asked."""
        number = next(ids)
        wants = {"progress": progress is not None, "ask": ask is not None}
        line = encode({"id": number, "method": method, "session": _SESSION, **wants, **fields})
        if len(line) > _MAX_REQUEST:
            raise McpError("the request is larger than 256 MiB", "limit", "send less in one call")
        for _attempt in range(2):
            call = Call(number, line, Inbox())
            process = self._running()
            try:
                process.send(call)
                answer = await _follow(process, call, progress, console, ask)
            except DeadlineError:
                message = "the timeout passed, and the call was cancelled"
                raise unanswered(message, "timeout", may_have_run=method in _RUN_TOOLS) from None
            finally:
                process.cancel(call)
            if answer is not None or call.has_started or process.refusal is not None:
                break

        for note in (answer or {}).get("notes") or ():
            backlog.add(logging.WARNING, f"{fields.get('integration', 'script')}: {note}")
        backlog.flush()
        if answer is None and process.refusal is not None and not call.has_started:
            raise copy.copy(process.refusal)
        if answer is None:
            raise unanswered(
                f"mcprt ended during the call, with {process.ending}", "transport", may_have_run=call.has_started
            )
        if "error" in answer:
            raise self._with_advice(from_json(answer["error"], answer.get("result")))
        return answer["value"]

    def _running(self) -> Process:
        with lock:
            old = self.process
            if old is not None and not old.is_stopped and old.ending is None:
                return old
            has_died = old is not None and not old.is_stopped and old.refusal is None
            try:
                if not has_died:  # a replacement must have the same project
                    self._folder = self._origin.folder()
                self.process = process = Process(self._origin, self._folder)
            except OSError as error:
                hint = "check that the program and the folder exist, and that you may use them"
                raise McpError(f"cannot start mcprt: {error}", "config", hint) from error
            self._environment = _environment_hash()
        if old is not None and has_died:
            backlog.add(logging.WARNING, f"mcprt had ended with {old.ending}, so its servers start afresh")
        return process

    def _with_advice(self, error: McpError) -> McpError:
        if isinstance(error, NotEnabled) and self._environment != _environment_hash():
            advice = "mcprt has the variables from when it started; to give it the present ones, call mcprt.close()"
            error.hint = f"{advice}; otherwise {error.hint}" if error.hint else advice
        # As on the command line: without a terminal, the reader may be a model that could approve its own call.
        if error.approval and sys.stderr is not None and sys.stderr.isatty():
            error.hint = f"to agree, run: mcprt approve {error.approval}"
        return error


def _environment_hash() -> int:
    return hash(frozenset(os.environ.items()))


async def _follow(
    process: Process, call: Call, progress: Progress | None, console: Console | None, ask: Ask | None
) -> dict[str, Any] | None:
    """Act on each line about a request, and return the last. Return None if the process ends first."""
    while (line := await call.inbox.get()) != ENDED:
        event: dict[str, Any] = decode(line, may_have_run=call.has_started)
        if "progress" in event and progress is not None:
            await _settled(progress(*event["progress"]))
        elif "console" in event and console is not None:
            await _settled(console(event["console"]))
        elif "console" in event:
            backlog.add(logging.WARNING, "script: " + event["console"])
        elif "question" in event and ask is not None:
            number = event["question"].pop("number")
            process.notify("answer", call.id, question=number, arguments=await _settled(ask(event["question"])))
        else:
            return event
    return None


async def _settled(value: object) -> object:
    return await value if inspect.isawaitable(value) else value


@functools.cache
def shared(origin: Origin) -> Connection:
    """Return the connection that the default client and the exported modules have for an origin."""
    return Connection(origin)
