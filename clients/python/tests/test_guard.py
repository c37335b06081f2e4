"""Questions, approvals and the check of data flow."""

import asyncio
import os
import signal
from typing import Any
from unittest import mock

import mcprt

from .support import Case

LABELS = 'private = ["whoami"]\nuntrusted = ["echo"]\noutbound = ["delete_issue"]'


class Guard(Case):
    async def test_a_question_is_declined_with_the_next_step(self) -> None:
        self.add_server("asks", "asking")
        with self.assertLogs("mcprt") as log:
            self.assertEqual(await self.client.integration("asks").visit(), {"action": "decline"})
        self.assertRegex(log.output[0], r"asks: Pay here\. https://pay\.example/1\nhint: to answer, give call_tool")

    async def test_a_function_answers_a_question(self) -> None:
        self.add_server("asks", "asking")
        asks, asked = self.client.integration("asks"), []

        async def fill_in(question: mcprt.Question) -> dict[str, Any]:
            asked.append(question)
            await asyncio.sleep(0)
            return {"name": "Ada"}

        answer = await asks.call_tool("form", ask=fill_in)
        self.assertEqual(answer, {"action": "accept", "content": {"name": "Ada", "seats": 2}})
        self.assertEqual((asked[0]["server"], (asked[0]["schema"] or {})["required"]), ("asks", ["name"]))
        self.assertEqual(mcprt.wait(asks.call_tool("visit", ask=lambda _: {})), {"action": "accept"})
        self.assertEqual(await asks.call_tool("form", ask=lambda _: None), {"action": "decline"})

    async def test_only_the_user_can_confirm_a_call(self) -> None:
        self.add_server("careful", settings='confirm = ["delete_*"]')
        careful = self.client.integration("careful")
        for is_terminal in (False, True):
            with mock.patch("sys.stderr") as stderr, self.assertRaisesRegex(mcprt.Denied, "Tell the user") as caught:
                stderr.isatty.return_value = is_terminal
                await careful.call_tool("delete_issue", {"id": "1"}, ask=lambda _: {})
            self.assertEqual("mcprt approve" in str(caught.exception), is_terminal)
        self.assertEqual(self.seen("tools/call"), 0)
        self.run_program("mcprt", "approve", str(caught.exception.approval), "--yes")
        self.assertEqual(await careful.delete_issue(id="1"), {"id": "1"})
        with self.assertRaises(mcprt.Denied):
            await careful.delete_issue(id="1")
        self.assertIn('"client":"python"', self.run_program("mcprt", "audit", "--json"))

    async def test_what_the_program_has_read_outlasts_the_process(self) -> None:
        self.add_server("vault", settings=LABELS)
        vault = self.client.integration("vault")
        await vault.whoami()
        await vault.delete_issue(id="1")
        await vault.echo()
        os.kill(self.pid(), signal.SIGKILL)
        with self.assertLogs("mcprt"), self.assertRaisesRegex(mcprt.Denied, "vault.whoami"):
            await vault.delete_issue(id="2")
        with mcprt.Client(home=self.home) as other, self.assertRaises(mcprt.Denied):
            await other.integration("vault").delete_issue(id="2")

    async def test_a_tool_set_is_a_session_of_its_own(self) -> None:
        self.add_server("vault", settings=LABELS)
        tools = self.client.tool_set(["vault"])
        await tools.call("vault__whoami")
        await tools.narrow(allow=["*__echo"]).call("vault__echo")
        self.client.close()
        self.assertIn("has yet to approve", await tools.call("vault__delete_issue", {"id": "1"}))
        self.assertIn('"isError":false', await self.client.tool_set().call("vault__delete_issue", {"id": "2"}))
        self.assertEqual(await self.client.integration("vault").delete_issue(id="3"), {"id": "3"})
