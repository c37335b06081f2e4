"""Tools for a model."""

import json

import mcprt

from .support import IMAGE, Case, text


async def names(tools: mcprt.ToolSet) -> list[str]:
    return [tool["name"] for tool in await tools.tools()]


class ToolSets(Case):
    async def test_definitions(self) -> None:
        offered = {tool["name"]: tool for tool in await self.client.tool_set().tools()}
        echo = offered["acme__echo"]
        self.assertEqual((echo["integration"], echo["tool"], echo["readOnly"]), ("acme", "echo", True))
        self.assertEqual(
            (echo["description"], echo["inputSchema"]["type"]), ("Returns its arguments.\nIn full.", "object")
        )
        self.assertNotIn("demo__get", offered)
        self.assertEqual(await names(self.client.tool_set([])), [])
        demo = self.client.tool_set(["demo"])
        self.assertEqual((await demo.search("get notes"))[0]["name"], "demo__get")
        self.add_server("wordy", "whole=wordy")
        wordy = self.client.tool_set(["wordy"])
        await wordy.tools()
        self.assertIn("wordy", await wordy.instructions())

    async def test_a_response_is_what_the_command_renders(self) -> None:
        self.configure("[results]\nmax_text_chars = 300")
        response = await self.client.tool_set().call("acme__big", '{"bytes": 5000}')
        self.assertEqual(response + "\n", self.run_program("mcprt", "call", "acme", "big", "bytes:=5000", "--render"))
        self.assertTrue(json.loads(response)["truncated"])

    async def test_a_models_mistake_is_a_response(self) -> None:
        tools = self.client.tool_set()
        for name, arguments in [("acme__nothing", "{}"), ("acme__echo", '{"id": '), ("acme__delete_issue", "")]:
            self.assertTrue(json.loads(await tools.call(name, arguments))["isError"], name)
            self.assertTrue((await tools.call_blocks(name, arguments))["isError"], name)

    async def test_blocks_keep_an_image(self) -> None:
        result = {"content": [text("a page"), IMAGE]}
        response = await self.client.tool_set().call_blocks("acme__reply", {"result": result})
        self.assertEqual(response, {**result, "isError": False})

    async def test_narrowing_never_widens(self) -> None:
        everything, patterns = self.client.tool_set(), ["*__echo", "*__delete_*"]
        narrow = everything.narrow(allow=patterns).narrow(deny=["*__delete_*"]).narrow(allow=["acme__*"])
        patterns.append("*")
        self.assertEqual(await names(narrow), ["acme__echo"])
        self.assertEqual(await names(everything.narrow(allow=[])), [])
        self.assertIn("acme__delete_issue", await names(everything))
        for tools in (narrow, everything.narrow(read_only=True)):
            self.assertIn('"isError":true', await tools.call("acme__delete_issue", {"id": "1"}))
            with self.assertRaises(mcprt.Denied):
                await tools.run_script('await acme.delete_issue({id: "1"})')
        self.assertEqual(self.seen("tools/call"), 0)
        for mistaken in (everything.narrow(deny=["delete_*"]), everything.narrow(allow=["delete_*"])):
            with self.assertRaises(mcprt.McpError):
                await mistaken.call("acme__delete_issue", {"id": "1"})

    async def test_code_mode(self) -> None:
        code = self.client.tool_set().narrow(read_only=True).code()
        self.assertEqual(await names(code), ["search", "run"])
        self.assertIn("acme.echo(", await code.call("search", {"query": "echo"}))
        self.assertIn('"42"', await code.call("run", {"code": "return (await acme.echo({id: 42})).id"}))
        self.assertIn('"isError":true', await code.call("run", {"code": 'await acme.delete_issue({id: "1"})'}))

    async def test_a_lenient_set_goes_on_without_a_server(self) -> None:
        self.add_server("keyed", settings='bearer_token_env = "NOT_SET"')
        with self.assertRaises(mcprt.NotEnabled):
            await self.client.tool_set().tools()
        lenient = self.client.tool_set().lenient(60)
        with self.assertLogs("mcprt"):
            self.assertIn("acme__echo", await names(lenient))
        self.assertEqual([type(problem) for problem in await lenient.problems()], [mcprt.NotEnabled])

    def test_one_string_is_not_a_list(self) -> None:
        with self.assertRaisesRegex(TypeError, r"integrations is a list: write \['acme'\]"):
            self.client.tool_set("acme")
        with self.assertRaisesRegex(TypeError, "deny is a list"):
            self.client.tool_set().narrow(deny="acme__*")
