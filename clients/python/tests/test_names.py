"""How tools become methods."""

import inspect
import pydoc

import mcprt

from .support import Case


def tools(*names: str) -> list[object]:
    return [{"name": name, "inputSchema": {"type": "object"}} for name in names]


class Names(Case):
    async def test_any_name_of_an_argument(self) -> None:
        arguments = dict.fromkeys(["self", "name", "timeout", "arguments", "raw", "progress", "from", "a-b", ""], 1)
        self.add_server("odd", tools=tools("take"))
        odd = self.client.integration("odd")
        self.assertEqual(await odd.take(**arguments), arguments)
        self.assertEqual(await odd.take({"from": 1}, to=2), {"from": 1, "to": 2})
        with self.assertRaisesRegex(TypeError, "odd.take takes its arguments as keywords"):
            await odd.take("x")

    async def test_any_name_of_a_tool(self) -> None:
        own = [name for name in dir(mcprt.McpIntegration) if not name.startswith("_")]
        methods = {name + "_": name for name in [*own, "run", "getdoc", "trait_names", "import"]}
        methods |= {"notion_search": "notion-search", "a_b": "a_b"}
        only_by_name = ["a-b", "c-d", "c.d", "_hidden", "1st"]
        self.add_server("odd", tools=tools(*methods.values(), *only_by_name))
        odd = self.client.integration("odd")
        for method, name in methods.items():
            await getattr(odd, method)()
            self.assertEqual(self.seen(f"tools/call {name} "), 1, method)
        for name in only_by_name:
            await odd.call_tool(name)
            self.assertEqual(self.seen(f"tools/call {name} "), 1, name)
        with self.assertRaisesRegex(mcprt.McpError, 'no tool named "c_d"'):  # it could be either
            await odd.c_d()
        self.assertLessEqual(methods.keys(), set(dir(odd)))

    async def test_help_comes_with_the_listing(self) -> None:
        schema = {
            "type": "object",
            "required": ["to", "size"],
            "properties": {
                "from": {"type": "string"},
                "to": {"type": "string", "description": "Who \x1b[2Jgets it."},
                "size": {"type": "integer", "default": 3},
                "page": {"type": "object", "properties": {"inner": {"type": "string"}}},
            },
        }
        self.add_server("odd", tools=[{"name": "send", "description": "Sends\x07.", "inputSchema": schema}])
        odd = self.client.integration("odd")
        self.assertIn("await list_tools() first", pydoc.render_doc(odd.send))
        for tool in await odd.list_tools():
            self.assertLessEqual({"name", "description", "inputSchema"}, tool.keys())
        shown = pydoc.plain(pydoc.render_doc(odd.send))
        for part in [
            "async send(*, to, size=..., page=...)",
            "Sends\\u0007.",
            "to (string, required): Who \\u001b[2Jgets it.",
            "size (integer, default 3)",
            "from (string)",
            '"inner"',
        ]:
            self.assertIn(part, shown)
        self.assertTrue(inspect.iscoroutinefunction(odd.send))

    def test_probing_starts_nothing(self) -> None:
        for name in ["_ipython_canary_method_should_not_exist_", "_repr_html_", "run", "__wrapped__", "getdoc"]:
            self.assertFalse(hasattr(self.acme, name), name)
        self.assertEqual(repr(self.acme), "<mcprt integration 'acme'>")
        inspect.getmembers(self.acme)
        self.assertIsNone(self.client._connection.process)

    def test_a_subclass_needs_a_server(self) -> None:
        with self.assertRaisesRegex(TypeError, "Acme has no server"):
            type("Acme", (mcprt.McpIntegration,), {})()
