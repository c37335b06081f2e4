"""Concurrency, cancellation, and the life of the child."""

import asyncio
import gc
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import mcprt

from .support import FOREVER, Case, children_of, eventually, is_alive


class Waiting(Case):
    async def slow_call(self) -> "asyncio.Task[object]":
        """Return the task of a call that has reached the server, and that never ends."""
        reported = asyncio.Event()
        task = asyncio.create_task(self.acme.call_tool("slow", {"ms": FOREVER}, progress=lambda *_: reported.set()))
        await reported.wait()
        return task

    async def test_calls_run_at_once(self) -> None:
        self.add_server("pages", "notion", "together=8")  # no fetch answers until eight are under way
        pages = self.client.integration("pages")
        fetched = await asyncio.gather(*(pages.notion_fetch(id=f"q{i}") for i in range(8)))
        self.assertEqual([page["title"] for page in fetched], [f"q{i}" for i in range(8)])
        echoes = await asyncio.gather(*(self.acme.echo(id=i) for i in range(500)))
        self.assertEqual(echoes, [{"id": i} for i in range(500)])

    def test_threads_and_loops_share_one_process(self) -> None:
        def work(i: int) -> tuple[object, int]:
            call = self.acme.echo(id=i)
            return mcprt.wait(call) if i % 2 else asyncio.run(call), self.pid()

        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(work, range(40))), [({"id": i}, self.pid()) for i in range(40)])

    async def test_wait_works_inside_a_loop_and_only_for_calls(self) -> None:
        self.assertEqual(mcprt.wait(self.acme.echo(id=1)), {"id": 1})
        with self.assertRaisesRegex(TypeError, "only for mcprt's own calls"):
            mcprt.wait(asyncio.sleep(0))
        self.assertEqual(await self.acme.echo(id=2), {"id": 2})

    async def test_what_wait_refuses_does_not_run_later(self) -> None:
        async def both() -> None:
            await asyncio.gather(self.acme.echo(id=1), self.acme.echo(id=2))

        before = asyncio.all_tasks()
        with self.assertRaisesRegex(TypeError, "use await"):
            mcprt.wait(both())
        await asyncio.gather(*(asyncio.all_tasks() - before), return_exceptions=True)
        self.assertEqual(self.seen("tools/call"), 0)
        with self.assertRaisesRegex(TypeError, "takes one call.*not a function"):
            mcprt.wait(self.acme.echo)  # type: ignore[arg-type]

    async def test_progress(self) -> None:
        reports: list[object] = []
        await self.acme.call_tool("slow", {"ms": 300}, progress=lambda *report: reports.append(report))
        self.assertEqual(reports, [(1, 4, "warming \x1b[31mup")])

    async def test_cancelling_reaches_the_server(self) -> None:
        task = await self.slow_call()
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        eventually(lambda: self.seen("cancelled") == 1)
        with self.assertRaises(asyncio.TimeoutError):
            await asyncio.wait_for(await self.slow_call(), 0.01)
        eventually(lambda: self.seen("cancelled") == 2)
        with self.assertRaises(ZeroDivisionError):
            await self.acme.call_tool("slow", {"ms": FOREVER}, progress=lambda *_: 1 / 0)
        eventually(lambda: self.seen("cancelled") == 3)

    def test_the_timeout_of_wait(self) -> None:
        with self.assertRaises(mcprt.McpError) as caught:
            mcprt.wait(self.acme.slow(ms=FOREVER), timeout=0.2)
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("outcome_unknown", True))
        self.add_server("mute", "slow-list")
        with self.assertRaises(mcprt.McpError) as caught:
            mcprt.wait(self.client.integration("mute").list_tools(), timeout=0.2)
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("timeout", False))

    async def test_death_during_a_call(self) -> None:
        task = await self.slow_call()
        os.kill(self.pid(), signal.SIGKILL)
        with self.assertRaisesRegex(mcprt.McpError, "signal 9\nhint: a tool may have run") as caught:
            await task
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("outcome_unknown", True))
        with self.assertLogs("mcprt") as log:
            self.assertEqual(await self.acme.echo(id=1), {"id": 1})
        self.assertIn("start afresh", log.output[0])
        self.assertEqual(self.seen("tools/call slow"), 1)

    async def test_a_call_that_the_dead_process_never_began_is_made_once(self) -> None:
        await self.acme.echo(id=1)
        pid = self.pid()
        os.kill(pid, signal.SIGSTOP)
        threads = list(Path(f"/proc/{pid}/task").iterdir())
        eventually(lambda: all(") T " in (thread / "stat").read_text() for thread in threads))
        task = asyncio.create_task(self.acme.echo(id=2))
        await asyncio.sleep(0)
        os.kill(pid, signal.SIGKILL)
        with self.assertLogs("mcprt"):
            self.assertEqual(await task, {"id": 2})
        self.assertEqual(self.seen('tools/call echo {"id":2}'), 1)

    async def test_close_cancels_and_the_next_call_works(self) -> None:
        task, pid = await self.slow_call(), self.pid()
        self.client.close()
        self.assertFalse(is_alive(pid))
        with self.assertRaises(mcprt.McpError) as caught:
            await task
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("cancelled", True))
        eventually(lambda: self.seen("cancelled"))
        with self.assertNoLogs("mcprt", "WARNING"):
            self.assertEqual(await self.acme.echo(id=1), {"id": 1})

    def test_a_client_that_nobody_has_ends_its_process(self) -> None:
        acme = mcprt.Client(home=self.home).integration("acme")
        mcprt.wait(acme.echo())
        [pid] = [pid for pid in children_of(os.getpid()) if is_alive(pid)]
        del acme
        gc.collect()
        eventually(lambda: not is_alive(pid))


class Programs(Case):
    def setUp(self) -> None:
        super().setUp()
        self.export()

    def test_the_child_and_its_servers_end_with_python_even_after_a_fork(self) -> None:
        self.configure('[servers.notes]\ncommand = "mcprt"\nargs = ["demo-server"]')
        self.export()
        source = """if True:
            import os, sys, mcprt, notes
            mcprt.wait(notes.get(id="m7"))
            if os.fork() == 0:
                print(os.getpid(), mcprt.wait(notes.get(id="m7"))["title"], flush=True)
                sys.stdin.read()
                sys.exit()
            sys.stdin.read()
        """
        program = self.start(sys.executable, "-c", source)
        forked, title = self.line_of(program).split(" ", 1)
        self.assertEqual(title, "Launch review")
        [child] = set(children_of(program.pid)) - {int(forked)}
        [forks_child], servers = children_of(int(forked)), children_of(child)
        self.assertTrue(servers)
        program.kill()
        eventually(lambda: not any(map(is_alive, [child, *servers])))
        self.assertTrue(is_alive(forks_child))
        assert program.stdin is not None
        program.stdin.close()
        eventually(lambda: not is_alive(forks_child))

    def test_a_fork_leaves_the_parents_process_alone(self) -> None:
        source = """if True:
            import multiprocessing, acme, mcprt
            def echo(i):
                return mcprt.wait(acme.echo(id=i))["id"]
            echo(0)
            first = acme._integration._connection.process
            with multiprocessing.get_context("fork").Pool(2) as pool:
                print(pool.map(echo, range(4)), echo(4), acme._integration._connection.process is first)
        """
        self.assertIn("[0, 1, 2, 3] 4 True\n", self.run_python(source))

    def test_ctrl_c_cancels_the_call_and_spares_the_child(self) -> None:
        source = f"""if True:
            import asyncio, signal, acme, mcprt
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for run in (mcprt.wait, asyncio.run):
                try:
                    run(acme.call_tool("slow", {{"ms": {FOREVER}}}, progress=lambda *_: print("began", flush=True)))
                except KeyboardInterrupt:
                    print(mcprt.wait(acme.echo()) == {{}}, acme._integration._connection.process.pid, flush=True)
            input()
        """
        program = self.start(sys.executable, "-c", source)
        for i in (1, 2):
            self.assertEqual(self.line_of(program), "began")
            if i == 1:
                [child] = children_of(program.pid)
            os.killpg(program.pid, signal.SIGINT)
            self.assertEqual(self.line_of(program), f"True {child}")
        eventually(lambda: self.seen("cancelled") == 2)

    def test_a_full_stderr_holds_up_no_call(self) -> None:
        source = """if True:
            import acme, mcprt
            result = {"content": [{"type": "text", "text": "x" * 50_000}], "structuredContent": {}}
            print([mcprt.wait(acme.reply(result=result)) for _ in range(20)] == [{}] * 20, flush=True)
        """
        self.assertEqual(self.line_of(self.start(sys.executable, "-c", source)), "True")

    def test_a_program_that_ends_leaves_nothing_and_says_nothing(self) -> None:
        source = "import acme, mcprt; mcprt.wait(acme.echo()); print(acme._integration._connection.process.pid)"
        self.assertFalse(is_alive(int(self.run_python(source))))


class Starting(Case):
    def program(self, script: str) -> Path:
        path = self.folder / "other-mcprt"
        path.write_text("#!/bin/sh\n" + script)
        path.chmod(0o700)
        return path

    def refuses(self, client: mcprt.Client, pattern: str) -> None:
        with client, self.assertRaisesRegex(mcprt.McpError, pattern) as caught:
            mcprt.wait(client.integration("acme").echo())
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("config", False))

    def test_a_missing_binary(self) -> None:
        with mock.patch.dict(os.environ, PATH=str(self.folder)):
            self.refuses(mcprt.Client(), "not on the PATH\nhint: install mcprt, or set MCPRT_BINARY")
        with mock.patch.dict(os.environ, MCPRT_BINARY="/nowhere/a"):
            self.refuses(mcprt.Client(), "MCPRT_BINARY is /nowhere/a")
            self.refuses(mcprt.Client(binary="/nowhere/b"), "the argument binary is /nowhere/b")
        self.refuses(mcprt.Client(cwd=self.folder / "gone"), "cannot start mcprt.*gone")
        with self.assertRaisesRegex(ValueError, "empty"):
            mcprt.Client(home="")

    def test_another_protocol_is_sent_nothing(self) -> None:
        sent = self.folder / "sent"
        newer = self.program(f"""echo '{{"protocol":2,"version":"9.0"}}'; cat > {sent}""")
        self.refuses(mcprt.Client(binary=newer), "mcprt 9.0, with the protocol 2.*\nhint: .*skills export DIR --python")
        self.assertEqual(sent.read_text(), "")

    def test_a_binary_without_the_command(self) -> None:
        with self.assertLogs("mcprt") as log:
            self.refuses(mcprt.Client(binary=self.program("exec mcprt no-such-command")), "older than this package")
        self.assertIn("no-such-command", log.output[0])

    def test_a_config_that_cannot_be_read_until_it_is_mended(self) -> None:
        config = self.folder / "more.toml"
        config.write_text("[")
        client = mcprt.Client(home=self.home, config=config)
        self.refuses(client, "more.toml")
        config.write_text(self.entry("more"))
        with client:
            self.assertEqual(mcprt.wait(client.integration("more").echo(id=1)), {"id": 1})

    def test_no_token_crosses_the_pipe(self) -> None:
        token, copy = "stand-in-7c1e90b2a4d3f658", self.folder / "copy"
        self.add_server("keyed", f"token={token}", settings='bearer_token_env = "KEYED_TOKEN"')
        spy = self.program(f'tee -a {copy} | mcprt "$@" | tee -a {copy}')
        with mcprt.Client(binary=spy, home=self.home) as client:
            keyed = client.integration("keyed")
            with self.assertRaisesRegex(mcprt.NotEnabled, "KEYED_TOKEN"):
                mcprt.wait(keyed.whoami())
            with mock.patch.dict(os.environ, KEYED_TOKEN=token):
                with self.assertRaisesRegex(mcprt.NotEnabled, r"call mcprt\.close\(\)"):
                    mcprt.wait(keyed.whoami())
                mcprt.close()
                with self.assertLogs("mcprt", "DEBUG") as log:
                    self.assertIn("Authorization=", mcprt.wait(keyed.whoami()))
        self.assertRegex("\n".join(log.output), "(?s)DEBUG.*WARNING.*secret")
        self.assertIn("Authorization=", copy.read_text())
        self.assertNotIn(token, copy.read_text())
