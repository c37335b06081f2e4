"""Sessions in IPython, which is on the PATH."""

import os
import signal
import subprocess

from .support import FOREVER, PATIENCE, Case, children_of, eventually

IPYTHON = ("ipython", "--simple-prompt", "--no-banner", "--colors=nocolor", "--HistoryManager.enabled=False")

# The lines that a user of Prime Agent writes, and then what IPython does with a module.
SESSION = """
import linear
issues = await linear.list_issues(team="Engineering")
print("first:", issues["issues"][0])
for tool in await linear.list_tools():
    print(tool["name"], "-", tool["description"])

help(linear.list_issues)
result = await linear.list_issues(team="Engineering")
import notion
print("found:", (await notion.call_tool("notion-search", {"query": "plan"}))["results"][0]["id"])
try:
    await linear.list_issues(limit=999)
except linear.McpToolError as error:
    print("failed:", error)

import keyed
try:
    await keyed.list_issues(team="Engineering")
except keyed.NotEnabled as error:
    print("not enabled:", error)

linear
linear?
linear.list_issues?
import IPython.core.completer
with IPython.core.completer.provisionalcompleter():
    print("completed:", sorted({c.text for c in get_ipython().Completer.completions("linear.list_", 12)}))

"""


class Sessions(Case):
    def test_the_calls_of_prime_agent(self) -> None:
        self.add_server("linear", "linear", "token=stand-in-51c2e7a9", settings='bearer_token_env = "LINEAR_KEY"')
        self.add_server("notion", "notion", settings='bearer_token_env = "LINEAR_KEY"')
        self.add_server("keyed", settings='bearer_token_env = "NOT_SET"')
        self.export()
        self.environment["LINEAR_KEY"] = "stand-in-51c2e7a9"
        printed = "".join(self.start(*IPYTHON).communicate(SESSION, timeout=4 * PATIENCE))
        for part in [
            "first: {'id': 'ENG-1', 'team': 'Engineering', 'order': 9007199254740993}",
            "list_issues - List issues.",
            "async list_issues(",
            "team (string)",
            "found: p1",
            "failed: linear: limit 999 is over 250",
            "not enabled: keyed: no token",
            "<module 'linear' from",
            "The tools of linear",
            "Signature:",
            "list_all_issues', ",
        ]:
            self.assertIn(part, printed)
        self.assertNotRegex(printed, "Traceback|Warning|Error:")
        self.assertEqual(self.seen("tools/call"), 4)

    def test_ctrl_c_cancels_the_cells_calls_and_spares_the_child(self) -> None:
        self.export()
        ipython = self.start(*IPYTHON)
        self.type(ipython, "import signal; _ = signal.signal(signal.SIGINT, signal.default_int_handler)")
        self.type(ipython, "import acme, asyncio")
        self.type(ipython, f"await asyncio.gather(acme.slow(ms={FOREVER}), acme.slow(ms={FOREVER})); await acme.big()")
        eventually(lambda: self.seen("tools/call slow") == 2)
        [child] = children_of(ipython.pid)
        os.killpg(ipython.pid, signal.SIGINT)
        eventually(lambda: self.seen("cancelled") == 2)
        last = 'print("then", await acme.echo(id=1), acme._integration._connection.process.pid)\n'
        printed = "".join(ipython.communicate(last, timeout=PATIENCE))
        self.assertIn("KeyboardInterrupt", printed)
        self.assertIn(f"then {{'id': 1}} {child}", printed)
        self.assertEqual(self.seen("tools/call big"), 0)

    def type(self, ipython: "subprocess.Popen[str]", line: str) -> None:
        assert ipython.stdin is not None
        ipython.stdin.write(line + "\n")
        ipython.stdin.flush()
