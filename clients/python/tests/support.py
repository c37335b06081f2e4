"""What the tests share."""

import asyncio
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import mcprt

PATIENCE = 60  # seconds, after which a test that waits has failed
FOREVER = 600_000  # milliseconds for the tool "slow"
IMAGE = {"type": "image", "data": "UE5H", "mimeType": "image/png"}

# A process whose parent has ended becomes a child of this one, so that a test can wait for all that it started.
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) == 0


def text(content: str) -> dict[str, str]:
    return {"type": "text", "text": content}


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("it never happened")
        time.sleep(0.005)


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children_of(pid: int) -> list[int]:
    return [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]


class Case(unittest.IsolatedAsyncioTestCase):
    """Each test has a home of its own. Its server "acme" has mcptest's general tools."""

    async def asyncSetUp(self) -> None:
        asyncio.get_running_loop().set_debug(False)  # it reports each step that takes long

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(eventually, lambda: not any(map(is_alive, children_of(os.getpid()))))
        self.folder = Path(folder.name).resolve()
        self.journal = Path(os.environ["MCPRT_TEST_JOURNALS"], self.folder.name)  # the servers outlive the folder
        self.home, self.exported = self.folder / "home", self.folder / "exported"
        shutil.copytree(os.environ["MCPRT_HOME"], self.home, symlinks=True)  # it has the engine and compiled guests
        self.environment = {**os.environ, "MCPRT_HOME": str(self.home)}
        self.add_server("acme", "legacy")
        self.client = mcprt.Client(home=self.home, cwd=self.folder)
        self.addCleanup(self.client.close)
        self.acme = self.client.integration("acme")

    def entry(self, name: str, *options: str, tools: object = None) -> str:
        """Return the config of a test server. tools are more definitions, which echo their arguments."""
        extra = self.folder / f"{name}.json"
        extra.write_text(json.dumps(tools or []))
        path = "/".join(quote(o, safe="") for o in [*options, f"journal={self.journal}", f"extra={extra}"])
        return f'[servers.{name}]\nurl = "{os.environ["MCPRT_TEST_SERVERS"]}/{path}"\nallow_insecure_http = true\n'

    def add_server(self, name: str, *options: str, tools: object = None, settings: str = "") -> None:
        self.configure(self.entry(name, *options, tools=tools) + settings)

    def configure(self, more: str) -> None:
        with (self.home / "config.toml").open("a") as config:
            config.write(more + "\n")

    def seen(self, prefix: str) -> int:
        """Count the lines of the servers' journal that start with the prefix."""
        return ("\n" + self.journal.read_text()).count("\n" + prefix) if self.journal.exists() else 0

    def pid(self) -> int:
        process = self.client._connection.process
        assert process is not None
        return process.pid

    async def reply(self, **result: object) -> Any:
        """Return the value of a tool whose MCP result is given."""
        return await self.acme.reply(result=result)

    def run_program(self, *command: str | Path, cwd: Path | None = None, status: int = 0, **variables: str) -> str:
        done = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env={**self.environment, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=4 * PATIENCE,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def export(self, *flags: str | Path, cwd: Path | None = None) -> str:
        """Export for Python, and put that folder alone on the path of the programs that the test runs."""
        self.environment["PYTHONPATH"] = str(self.exported)
        return self.run_program("mcprt", "skills", "export", self.exported, "--python", *flags, cwd=cwd)

    def run_python(self, source: str, status: int = 0, **variables: str) -> str:
        command = [sys.executable, "-S", "-W", "default", "-c", source]  # -X dev would also report a slow machine
        return self.run_program(*command, cwd=self.folder, status=status, **variables)

    def start(self, *command: str) -> "subprocess.Popen[str]":
        """Start a program in a process group of its own, as a shell does. Nobody reads its stderr."""
        program = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(program.__exit__, None, None, None)
        self.addCleanup(program.kill)
        return program

    def line_of(self, program: "subprocess.Popen[str]") -> str:
        assert program.stdout is not None
        return str(program.stdout.readline()).strip()
